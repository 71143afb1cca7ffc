"""openset and its peers side by side on loopback; see docs/speed.md."""
