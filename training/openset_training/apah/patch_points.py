"""Control points for patches, and the distance of a patch from them.

A patch's potential is that of its nearest control point, so its distance says all. Each image gives its own control
points, whatever the others are. Leaving an image out is therefore exact: its points are masked.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from openset.arrays import Floats, Integers, Patches, one_hot

POINTS_AN_IMAGE = 48
SCORED_PATCHES = 4
"""An image's distance is the mean of so many of its worst patches."""
KEPT_PATCHES = 16
"""Of its patches, so many are kept, to score it again when other images have been taught."""
LEAST_DISTANCE = 1.0
_K_MEANS_STEPS = 2
_CORE_SET_ROUNDS = 8
_CHUNK = 1024


class Points(NamedTuple):
    vectors: Patches
    """(points, dimensions)"""
    groups: Integers
    """The group of the image that each came from."""

    def distances(self, patches: Patches, own: Integers | None = None) -> Floats:
        """(images, patches) squared distances to the nearest point. Each image ignores those of its `own` group."""
        flat = patches.reshape(-1, patches.shape[2])
        groups = None if own is None else own.repeat(patches.shape[1])
        nearest = np.empty(len(flat), np.float32)
        for rows, squared in _squared_distances(flat, self.vectors):
            if groups is not None:
                squared[groups[rows, None] == self.groups] = np.inf
            nearest[rows] = squared.min(1, initial=np.inf)
        return np.maximum(nearest, LEAST_DISTANCE).reshape(patches.shape[:2])


def image_points(patches: Patches) -> Patches:
    """Each image's control points: k-means of its patches, started far apart so that rare ones get one."""
    return np.array([_k_means(image) for image in patches], np.int8).reshape(-1, POINTS_AN_IMAGE, patches.shape[2])


def image_to_image(points: Patches) -> Floats:
    """The mean distance of one image's control points from the nearest of another's, taken both ways."""
    flat = points.reshape(-1, points.shape[2])
    nearest = [squared.reshape(-1, *points.shape[:2]).min(2) for _, squared in _squared_distances(flat, flat)]
    one_way: Floats = np.concatenate(nearest).reshape(len(points), -1, len(points)).mean(1)
    return (one_way + one_way.T) / 2


def _k_means(patches: Patches) -> Patches:
    between = np.concatenate([squared for _, squared in _squared_distances(patches, patches)])
    nearest, chosen = between[0], [0]
    while len(chosen) < POINTS_AN_IMAGE:
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, between[chosen[-1]])
    vectors, centres = patches.astype(np.float32), patches[chosen].astype(np.float32)
    for _ in range(_K_MEANS_STEPS):
        members = one_hot((vectors @ centres.T - (centres**2).sum(1) / 2).argmax(1), POINTS_AN_IMAGE).T
        counts = members.sum(1, keepdims=True)
        np.divide(members @ vectors, counts, out=centres, where=counts > 0)
    return np.asarray(centres.round(), np.int8)


def core_set(points: Points, count: int, rng: np.random.Generator) -> Points:
    """At most `count`, drawn in rounds, each point by its squared distance from those before (as in k-means++)."""
    if len(points.vectors) <= count:
        return points
    nearest, taken = np.full(len(points.vectors), np.finfo(np.float32).max / 1e9), np.zeros(len(points.vectors), bool)
    for share in np.array_split(np.arange(count), _CORE_SET_ROUNDS):
        chances = np.where(taken, 0, nearest)
        drawn = rng.choice(len(taken), len(share), replace=False, p=chances / chances.sum())
        taken[drawn] = True
        added = Points(points.vectors[drawn], points.groups[drawn])
        nearest = np.minimum(nearest, added.distances(points.vectors[None])[0])
    return Points(points.vectors[taken], points.groups[taken])


def worst_patches(patches: Patches, distances: Floats) -> Patches:
    """One image's, the worst first."""
    return patches.take((-distances).argsort(kind="stable")[:KEPT_PATCHES], axis=0)


def _squared_distances(vectors: Patches, points: Patches) -> Iterator[tuple[slice, Floats]]:
    targets = points.astype(np.float32)
    lengths = (targets**2).sum(1)
    for start in range(0, len(vectors), _CHUNK):
        chunk = vectors[start : start + _CHUNK].astype(np.float32)
        squared = -2 * chunk @ targets.T
        squared += lengths
        squared += (chunk**2).sum(1, keepdims=True)
        yield slice(start, start + _CHUNK), squared
