"""The value of white in a set of 16-bit images."""

from collections.abc import Iterable
from pathlib import Path


def infer_white_level(paths: Iterable[Path]) -> int:
    return 65535
