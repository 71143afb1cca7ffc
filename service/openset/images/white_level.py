"""The value of white in a set of 16-bit images, whose files do not say how many bits the camera filled."""

from collections.abc import Iterable
from pathlib import Path

from openset.errors import ImageError
from openset.images.depth import DEEP_GREY_MODES, FULL_RANGE, peak_of, read_depth, white_above
from openset.images.source import opened

_STRAY_SHARE = 0.1


def infer_white_level(paths: Iterable[Path]) -> int | None:
    """The smallest camera depth that holds every 16-bit image; None if there is none. Others cost only a header."""
    whites = [white for white in map(_white_needed, paths) if white]
    narrower = [white for white in whites if white < FULL_RANGE]
    # A few full-range exports among 12-bit frames must not darken the rest; each is scaled by its own range anyway.
    if narrower and max(narrower) <= 4095 and len(narrower) > (1 - _STRAY_SHARE) * len(whites):
        return max(narrower)
    return max(whites, default=None)


def _white_needed(path: Path) -> int | None:
    try:
        with opened(path) as encoded:
            image, depth = encoded.image, read_depth(encoded.image)
            if depth.declared_white or not (depth.low_bytes or image.mode in DEEP_GREY_MODES):
                return None
            with encoded.room():
                peak = peak_of(image)
            return None if image.mode == "F" and peak < 2 else int(min(white_above(peak), FULL_RANGE))
    except ImageError:
        return None  # Whoever decodes the image reports it.
