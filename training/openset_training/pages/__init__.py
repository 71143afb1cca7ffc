"""Self-contained HTML pages: one file, with its style and pictures inside, that runs no script and loads nothing."""

from openset_training.pages.rendering import render
from openset_training.pages.thumbnails import thumbnails

__all__ = ["render", "thumbnails"]
