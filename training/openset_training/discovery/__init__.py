"""Finding likely new classes among foreign images."""
