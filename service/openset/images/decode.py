"""Bytes to pixels: the whole image, upright, as an RGB square."""

import io
import os

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from openset.errors import ImageError
from openset.manifest import Preprocessing

ImageSource = bytes | str | os.PathLike[str] | Image.Image
Pixels = NDArray[np.uint8]


def to_pixels(source: ImageSource, preprocessing: Preprocessing) -> Pixels:
    size = (preprocessing.size, preprocessing.size)
    try:
        if isinstance(source, Image.Image):
            image = source
        else:
            image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source)
            image.draft("RGB", size)
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB").resize(size, Image.Resampling.BICUBIC))
    except OSError as error:
        raise ImageError(str(error)) from error
