"""Makes openset models."""
