"""The DICS paper's experiments."""
