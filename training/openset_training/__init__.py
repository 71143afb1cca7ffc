"""Makes openset models: `train(data, out)`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from openset_training.pipeline import train

__all__ = ["train"]

_LAZY = {"train": "openset_training.pipeline"}


def __getattr__(name: str) -> object:
    # Lazy, so that the commands that need no torch do not load it.
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'openset_training' has no attribute {name!r}")
