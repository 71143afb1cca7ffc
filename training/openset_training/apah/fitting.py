"""Fitting the fields. The paper leaves the energy, its optimiser and the adaptation step open; these are ours.

The energy is Σₙₖ (fieldₖ(xₙ) − targetₙₖ)² + smoothness · Σₖ Ψₖᵀ P Ψₖ, where P holds the potentials between the control
points. The target is 1 on a class's own images and at most 0 on all others. It is quadratic in Ψ, so one linear solve
finds its minimum. A crowded class then gets no more potential than a sparse one, and a close rival's points turn
negative.
"""

import numpy as np
from pydantic import Field as Setting
from scipy.linalg import solve

from openset.schema import Record
from openset_training.apah.field import CHUNK_ROWS, Field, unit_potentials
from openset_training.arrays import FOREIGN_LABEL, Floats, Integers, one_hot

_FIRST_POINTS = 1024
_TOLERATED_ERROR = 0.2
_FOREIGN_TARGET = -0.1


class FieldSettings(Record):
    sharpness: float = Setting(default=3.0, gt=0, description="μ, times the mean squared distance between images.")
    rival_weight: float = Setting(default=0.0, gt=-1, description="Minus a field's target on other classes' images.")
    smoothness: float = Setting(default=0.02, gt=0)
    max_points: int = Setting(default=4096, ge=2, description="The cap on control points, over all classes.")


def fit_field(
    vectors: Floats, labels: Integers, class_count: int, settings: FieldSettings, rng: np.random.Generator
) -> Field:
    """Start from points spread over the classes, and add more where errors remain, up to the cap."""
    targets = field_targets(labels, class_count, settings.rival_weight)
    mu = settings.sharpness / (2 * float(vectors[labels != FOREIGN_LABEL].var(0).sum()) + 1e-6)
    # The cap never takes a class's only point.
    cap = max(settings.max_points, class_count + 1)
    first = len(labels) if len(labels) <= min(cap, _FIRST_POINTS) else min(cap // 2, _FIRST_POINTS)
    chosen = _spread_over_classes(labels, rng)[: max(first, class_count + 1)]
    while True:
        field = _minimise_energy(vectors, targets, chosen, mu, settings.smoothness)
        room = min(cap, len(labels), 2 * len(chosen)) - len(chosen)
        if room <= 0:
            return field
        errors = np.abs(field(vectors) - targets).max(1)
        errors[chosen] = 0
        worst = (-errors).argsort(kind="stable")[: min(room, int((errors > _TOLERATED_ERROR).sum()))]
        if len(worst) <= len(chosen) // 50:
            return field
        chosen = np.concatenate([chosen, worst])


def field_targets(labels: Integers, class_count: int, rival_weight: float) -> Floats:
    targets = (1 + rival_weight) * one_hot(labels, class_count) - rival_weight
    targets[labels == FOREIGN_LABEL] = _FOREIGN_TARGET
    return targets


def _spread_over_classes(labels: Integers, rng: np.random.Generator) -> Integers:
    """Every row, taking turns between the classes, so that any prefix gives a small class as many as a large one."""
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[labels[shuffled].argsort(kind="stable")]
    turn = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return by_class[turn.argsort(kind="stable")]


def _minimise_energy(vectors: Floats, targets: Floats, chosen: Integers, mu: float, smoothness: float) -> Field:
    points, mus = vectors[chosen], np.full(len(chosen), mu, vectors.dtype)
    matrix = unit_potentials(points, points, mus).astype(np.float64)
    diagonal = np.diag_indices(len(chosen))
    if len(chosen) == len(vectors):
        # With a point on every image the normal equations share a factor P, which cancels.
        matrix[diagonal] += smoothness
        pull = targets[chosen].astype(np.float64)
    else:
        matrix[diagonal] += 1e-3  # Near twins would leave it singular.
        matrix *= smoothness
        pull = np.zeros((len(chosen), targets.shape[1]))
        for start in range(0, len(vectors), CHUNK_ROWS):
            potentials = unit_potentials(vectors[start : start + CHUNK_ROWS], points, mus).astype(np.float64)
            matrix += potentials.T @ potentials
            pull += potentials.T @ targets[start : start + CHUNK_ROWS]
    return Field(points, mus, solve(matrix, pull, assume_a="pos", overwrite_a=True).astype(vectors.dtype))
