"""Finding the images in a folder."""

from collections.abc import Iterator
from pathlib import Path

_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"}


def find_images(folder: Path) -> Iterator[Path]:
    """Every image below `folder`, sorted by name; hidden and stray files are passed over."""
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith("."):
            yield path
