"""An image to a verdict: pixels, network, heads, score."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from openset.cores import usable_cores
from openset.errors import ImageError
from openset.folder import bundled_model, read_file, read_manifest
from openset.images import ImageSource, Pixels, to_pixels
from openset.manifest import FOREIGN, Manifest
from openset.runtime import Device, open_session
from openset.verdict import ClassScore, ModelId, Verdict

DEFAULT_TOP = 3

Floats = NDArray[np.float32]


class Readout(NamedTuple):
    """The outputs of the heads, a row for each image."""

    probabilities: Floats
    """DICS's K + 1 outputs; column 0 is the atypical class."""
    potentials: Floats
    """The K APAH fields."""
    raw_score: Floats
    """Higher is more familiar."""


class Recognizer:
    """A loaded model. Safe to share between threads."""

    def __init__(
        self, manifest: Manifest, network: bytes, heads: bytes, *, threads: int | None = None, device: Device = "cpu"
    ) -> None:
        self.manifest = manifest
        self.model_id = ModelId(manifest.name, manifest.version())
        self._network = open_session(network, threads or usable_cores(), device)
        self._heads = open_session(heads, 1)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str] | None = None, *, threads: int | None = None, device: Device = "cpu"
    ) -> Self:
        """Open a model folder, or the bundled digits model."""
        folder = bundled_model() if path is None else Path(path)
        manifest = read_manifest(folder)
        network, heads = read_file(folder, manifest.files.network), read_file(folder, manifest.files.heads)
        return cls(manifest, network, heads, threads=threads, device=device)

    def predict(self, image: ImageSource, *, threshold: float | None = None, top: int = DEFAULT_TOP) -> Verdict:
        """Answer for bytes, a path or a Pillow image. Raises `ImageError` for one that cannot be read."""
        return self.verdict(self.read_out(self.embed(self.pixels(image)[None])), 0, threshold, top)

    def embed_each(self, images: Iterable[ImageSource]) -> Iterator[Floats | ImageError]:
        """Each image's embedding, or the reason that it cannot be read, in order and in flat memory."""

        def embed_one(image: ImageSource) -> Floats | ImageError:
            try:
                embedding: Floats = self.embed(self.pixels(image)[None])[0]
            except ImageError as error:
                return error
            return embedding

        remaining = iter(images)
        with ThreadPoolExecutor(usable_cores()) as pool:
            while chunk := list(islice(remaining, 64)):
                yield from pool.map(embed_one, chunk)

    def pixels(self, image: ImageSource) -> Pixels:
        return to_pixels(image, self.manifest.preprocessing)

    def embed(self, pixels: Pixels) -> Floats:
        """(images, size, size, 3) pixels to (images, dimensions) embeddings."""
        embeddings: Floats = self._network.run(None, {"pixels": pixels})[0]
        return embeddings

    def read_out(self, embeddings: Floats) -> Readout:
        return Readout(*self._heads.run(Readout._fields, {"embedding": embeddings}))

    def verdict(self, readout: Readout, row: int, threshold: float | None = None, top: int = DEFAULT_TOP) -> Verdict:
        if threshold is None:
            threshold = self.manifest.threshold
        elif not 0 <= threshold <= 1:
            raise ValueError(f"threshold must be between 0 and 1, not {threshold}")
        labels = self.manifest.classes
        known, potentials = readout.probabilities[row, 1:], readout.potentials[row]
        order = (-known).argsort(kind="stable")[: max(top, 1)].tolist()
        score = self.manifest.calibration.p_value(readout.raw_score.item(row))
        closest, foreign = labels[order[0]], score < threshold
        return Verdict(
            label=FOREIGN if foreign else closest,
            foreign=foreign,
            closest=closest,
            score=score,
            threshold=threshold,
            atypical=readout.probabilities.item(row, 0),
            classes=[ClassScore(labels[index], known.item(index), potentials.item(index)) for index in order[:top]],
            model=self.model_id,
        )
