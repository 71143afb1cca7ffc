"""How large an image may be, and how much memory all decodes of a process may hold at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from openset.errors import ImageTooLargeError

MIB = 2**20
MAX_PIXELS = 250_000_000
MAX_SIDE = 100_000
MAX_FILE_BYTES = 512 * MIB
DECODE_MEMORY = 512 * MIB
SMALL_DECODE = 24 * MIB
"""A decode that needs no more than this never waits, and is not counted."""

_STRIP_PIXELS = 2**18

# glibc hands blocks over 32 MiB straight back to the system. Pillow's usual 16 MiB ones stay with the thread that freed
# them, until every thread holds an image's worth and the bound means nothing.
Image.core.set_block_size(64 * MIB)  # type: ignore[attr-defined]


def check_size(width: int, height: int, max_pixels: int, kind: str = "an image") -> None:
    if max(width, height) > MAX_SIDE:
        raise ImageTooLargeError(f"The image is {width} x {height} pixels; the limit is {MAX_SIDE:,} a side.")
    if width * height > max_pixels:
        limit = f"{max_pixels / 1e6:.3g} megapixels"
        raise ImageTooLargeError(f"The image is {width} x {height} pixels; the limit for {kind} is {limit}.")


def check_memory(width: int, height: int, memory: int, kind: str) -> None:
    """Refuse an image whose decode would take more than the whole budget."""
    check_size(width, height, width * height * DECODE_MEMORY // max(memory, 1), kind)


def strips(image: Image.Image, multiple: int = 1) -> Iterator[tuple[int, int, int, int]]:
    """Boxes of a few rows each, for work that would otherwise make a second full-size copy."""
    rows = max(1, _STRIP_PIXELS // (image.width * multiple)) * multiple
    return ((0, top, image.width, min(top + rows, image.height)) for top in range(0, image.height, rows))


class MemoryBudget:
    """Lets large decodes start, in turn, as memory comes free."""

    def __init__(self, total: int) -> None:
        self._free = total
        self._freed = threading.Condition()
        # Held by the next in line, so that a stream of middling images cannot starve a huge one.
        self._turn = threading.Lock()

    @contextmanager
    def holding(self, amount: int) -> Iterator[None]:
        if amount <= SMALL_DECODE:
            yield
            return
        with self._turn, self._freed:
            self._freed.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield
        finally:
            with self._freed:
                self._free += amount
                self._freed.notify()


decode_memory = MemoryBudget(DECODE_MEMORY)
