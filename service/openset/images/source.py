"""An image file whose header has been read and checked, and whose pixels have not."""

import io
import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from PIL import ExifTags, Image
from PIL.ImageFile import ImageFile

from openset.errors import ImageError, ImageTooLargeError
from openset.images.formats import HEADER_BYTES, not_read, open_image, readable_format
from openset.images.limits import MAX_FILE_BYTES, MAX_PIXELS, MIB, check_memory, check_size, decode_memory

Box = tuple[float, float, float, float]

# Peak memory of a full-size decode, measured for each format's costliest common kind.
_BYTES_PER_PIXEL = {"JPEG": 4, "PNG": 4, "BMP": 4, "GIF": 4, "PNM": 4, "TIFF": 8, "HEIC": 10, "AVIF": 10, "WebP": 16}
_MAX_JPEG_SCANS = 256

# Pillow warns of every flaw in a camera's EXIF data, which would let any client write to the log.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")


class EncodedImage:
    def __init__(self, stream: IO[bytes], name: str, header: bytes, max_pixels: int) -> None:
        self._stream, self._name, self._kind = stream, name, f"this kind of {name}"
        with decode_memory.holding(_memory_to_open(name, header, max_pixels)):
            self.image = self.reopen()
        self._full_size = self.image.size
        check_size(*self._full_size, max_pixels)
        self._extra_memory = 0
        if name == "JPEG" and self._has_several_scans():
            self._kind, self._extra_memory = "this kind of progressive JPEG", self._coefficient_memory()
        elif name == "TIFF" and _is_camera_raw(self.image):
            raise not_read("Camera raw")

    def reopen(self) -> ImageFile:
        image = open_image(self._stream, self._name)
        # Only the first frame is read, so drop the canvas that an animation keeps for the second.
        vars(image).update(dispose=None)
        return image

    def draft(self, side: int) -> Box | None:
        """Have a JPEG decoded at a reduced size of at least `side`; the result is the picture's extent in it."""
        # Not for HEIC, where `draft` swaps in the embedded thumbnail, which need not show the same picture.
        drafted = self.image.draft(None, (side, side)) if self._name == "JPEG" else None
        return drafted[1] if drafted else None

    @contextmanager
    def room(self, extra_per_pixel: int = 0) -> Iterator[None]:
        """Wait until there is memory to decode the image, and free the image before giving that up."""
        per_pixel = _BYTES_PER_PIXEL[self._name] + extra_per_pixel
        memory = self.image.width * self.image.height * per_pixel + self._extra_memory
        check_memory(*self._full_size, memory, self._kind)
        with decode_memory.holding(memory):
            try:
                yield
            finally:
                # The WebP and AVIF decoders keep their buffers after `close`.
                self.image.close()
                vars(self.image).pop("_decoder", None)

    def _has_several_scans(self) -> bool:
        """Such a JPEG is held whole by libjpeg, whatever size it is decoded at."""
        # The header ends with the first scan's, whose length tells whether it holds every channel.
        self._stream.seek(-(8 + 2 * len(self.image.getbands())), os.SEEK_CUR)
        if self._stream.read(2) == b"\xff\xda" and "progressive" not in self.image.info:
            return False
        if sum(block.count(b"\xff\xda") for block in iter(lambda: self._stream.read(MIB), b"")) > _MAX_JPEG_SCANS:
            raise ImageTooLargeError(f"The JPEG has more than {_MAX_JPEG_SCANS} scans.")
        return True

    def _coefficient_memory(self) -> int:
        samples: list[int] = [across * down for _, across, down, _ in vars(self.image)["layer"]]
        return 2 * self.image.width * self.image.height * sum(samples) // max(samples)


@contextmanager
def opened(source: bytes | str | os.PathLike[str], max_pixels: int = MAX_PIXELS) -> Iterator[EncodedImage]:
    """Whatever goes wrong with the file, here or in the caller's block, comes out as an `ImageError`."""
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else _open_file(Path(source)) as stream:
            header = stream.read(HEADER_BYTES)
            name = readable_format(header)
            with naming_damage(name):
                yield EncodedImage(stream, name, header, max_pixels)
    except (OSError, ValueError) as error:
        raise ImageError(f"The file cannot be read: {getattr(error, 'strerror', None) or error}.") from error


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except (Image.DecompressionBombError, MemoryError) as error:
        raise ImageTooLargeError(f"The {name} image is too large to decode.") from error
    except Exception as error:  # Decoders raise nearly every built-in type on damaged files.
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise ImageError(f"The {name} image is truncated or damaged: {cause}.") from error


def bytes_if_small(path: str | os.PathLike[str]) -> bytes | None:
    """A small file is quickest read whole. Failures are left for `opened` to report."""
    with suppress(OSError, ValueError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        if 0 < os.fstat(file.fileno()).st_size <= MIB:
            return file.readall()
    return None


def _open_file(path: Path) -> IO[bytes]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ImageTooLargeError(f"The file is larger than {MAX_FILE_BYTES // MIB} MiB.")
    return path.open("rb")


def _memory_to_open(name: str, header: bytes, max_pixels: int) -> int:
    """Pillow fills a canvas as soon as it opens an animated PNG or GIF, so their size is checked before that."""
    if name not in ("PNG", "GIF"):
        return 0
    width, height = struct.unpack_from(">II", header, 16) if name == "PNG" else struct.unpack_from("<HH", header, 6)
    memory: int = width * height * _BYTES_PER_PIXEL[name]
    check_size(width, height, max_pixels)
    check_memory(width, height, memory, name)
    return memory


def _is_camera_raw(image: ImageFile) -> bool:
    """Most raw formats are TIFFs whose first page is only a preview."""
    tags = vars(image)["tag_v2"]
    is_preview = tags.get(ExifTags.Base.NewSubfileType) == 1 and ExifTags.Base.SubIFDs in tags
    return is_preview or ExifTags.Base.DNGVersion in tags
