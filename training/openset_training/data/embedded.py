"""Image files through a trained model's network."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from openset.arrays import Floats, Integers, Mask, Patches, patches_at
from openset.errors import DataError, ImageError
from openset.images import find_images
from openset.model.recognizer import Readout, Recognizer
from openset_training.apah.field import CHUNK_ROWS
from openset_training.console import Console
from openset_training.data.kept_patches import common_points, kept_patches
from openset_training.data.reader import ImageFile


class Embedded(NamedTuple):
    positions: Integers
    """Where each row's file stood among those given."""
    embeddings: Floats
    patches: Patches | None
    """If the model scores them."""


class Answers(NamedTuple):
    closest: Integers
    raw_scores: Floats
    scores: Floats
    rejected: Mask
    """Below the threshold of the closest class."""


def images_in(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The given files, and the images below the given folders."""
    images: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise DataError(f"{path} does not exist.")
        if path.suffix.lower() == ".zip" and path.is_file():
            raise DataError(f"{path} is a zip. Unpack it, and give the folder.")
        images += find_images(path) if path.is_dir() else [path]
    return images


def embed_files(
    recognizer: Recognizer,
    paths: Sequence[ImageFile],
    console: Console,
    labels: list[str] | None = None,
    every_patch: bool = False,
) -> Embedded:
    """Unreadable images, exact repeats and images with two different `labels` are left out, with a note.

    Only an image that is to be learned needs `every_patch`. A few of them give the same score in far less memory.
    """
    first: dict[bytes, int] = {}
    patches: dict[int, Patches] = {}
    repeats, conflicting = 0, set()
    common = None if every_patch else common_points(recognizer, paths)
    for position, result in enumerate(console.progress(recognizer.features_each(paths), "Embedding", len(paths))):
        if isinstance(result, ImageError):
            console.note(f"Skipped {paths[position]}: {result}")
            continue
        earlier = first.setdefault(result.embedding.tobytes(), position)
        if result.patches is not None:
            patches[position] = result.patches if every_patch else kept_patches(recognizer, result, position, common)
        if labels and labels[earlier] != labels[position]:
            console.note(f"Skipped, as the same image is in two classes: {paths[earlier]}, {paths[position]}")
            conflicting.add(earlier)
        else:
            repeats += earlier != position
    first = {embedding: position for embedding, position in first.items() if position not in conflicting}
    if repeats:
        console.note(f"Left out {repeats} exact repeat(s) of other images.")
    if not first:
        raise DataError(f"None of the {len(paths)} images can be read." if paths else "No images were found.")
    positions, embeddings = list(first.values()), np.array([np.frombuffer(row, np.float32) for row in first])
    return Embedded(
        np.array(positions), embeddings, np.array([patches[each] for each in positions]) if patches else None
    )


def answer(recognizer: Recognizer, embeddings: Floats, patches: Patches | None = None) -> Answers:
    """What the service would say of each embedding."""
    chunks = np.array_split(np.arange(len(embeddings)), len(embeddings) // CHUNK_ROWS + 1)
    readout = Readout.joined(recognizer.read_out(embeddings[rows], patches_at(patches, rows)) for rows in chunks)
    scores = recognizer.manifest.calibration.p_values_of(readout.raw_score)
    closest = readout.probabilities[:, 1:].argmax(1)
    thresholds = recognizer.thresholds.of_each(recognizer.manifest.classes)
    return Answers(closest, readout.raw_score, scores, scores < thresholds[closest])
