"""APAH: its variants, its rules, its figure, and its cost with 1,000 classes."""
