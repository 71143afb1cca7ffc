"""How a DATA folder is laid out: class folders, or train/, val/ and test/ of class folders."""

import unicodedata
from pathlib import Path
from typing import Literal

from openset.errors import DataError
from openset.images import find_images, is_hidden
from openset.manifest import FOREIGN

Part = Literal["train", "val", "test"]

_PARTS: dict[str, Part] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def parts_of(data: Path) -> dict[Part, Path]:
    """The train, val and test folders of `data`; empty if it holds class folders itself."""
    folders = _subfolders(data)
    parts = {_PARTS[folder.name.lower()]: folder for folder in folders if folder.name.lower() in _PARTS}
    others = [folder for folder in folders if folder not in parts.values()]
    # One such name among other image folders is a class, as "train" is among vehicles.
    if len(parts) == 1 and any(_holds_images(folder) and class_name(folder.name) != FOREIGN for folder in others):
        return {}
    return parts


def class_folders(folder: Path) -> dict[str, list[Path]]:
    """Each class folder's images, by class name. The `foreign` folder, in any case of letters, is one of them."""
    classes: dict[str, list[Path]] = {}
    for subfolder in _subfolders(folder):
        classes.setdefault(class_name(subfolder.name), []).extend(find_images(subfolder))
    return dict(sorted(classes.items()))


def class_name(folder_name: str) -> str:
    # macOS spells accents as two characters, and everyone else as one.
    name = unicodedata.normalize("NFC", folder_name)
    if any("\ud800" <= character <= "\udfff" for character in name):
        raise DataError(f"The class name {name!a} is not UTF-8. Rename its folder.")
    return FOREIGN if name.lower() == FOREIGN else name


def loose_images(folder: Path) -> list[Path]:
    """The images that lie beside the class folders, in none of them."""
    return [path for path in find_images(folder) if path.parent == folder]


def _subfolders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))


def _holds_images(folder: Path) -> bool:
    return next(find_images(folder), None) is not None
