"""Makes the bundled digits model."""
