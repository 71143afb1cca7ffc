"""Potential fields. Class k's is Σᵢ Ψᵢₖ exp(−μᵢ ρ²(x, pᵢ)) over the control points pᵢ (Eq. 5 and 7).

Each class has its own signed Ψ, so each column is one binary rejector. They share the positions, which makes all K
fields one matrix product. A field dies away far from every point, so any ambient potential above zero closes it.
"""

from dataclasses import dataclass

import numpy as np

from openset_training.arrays import Floats

CHUNK_ROWS = 2048


@dataclass(frozen=True)
class Field:
    points: Floats
    """(points, dimensions)"""
    mu: Floats
    """(points,)"""
    psi: Floats
    """(points, classes)"""

    def __call__(self, vectors: Floats) -> Floats:
        """(vectors, classes) potentials."""
        chunks = np.array_split(vectors, len(vectors) // CHUNK_ROWS + 1)
        return np.concatenate([unit_potentials(chunk, self.points, self.mu) @ self.psi for chunk in chunks])


def unit_potentials(vectors: Floats, points: Floats, mu: Floats) -> Floats:
    """What each point, at Ψ = 1, gives at each vector."""
    squared = (vectors**2).sum(1)[:, None] - 2 * (vectors @ points.T) + (points**2).sum(1)
    potentials: Floats = np.exp(-mu * np.maximum(squared, 0))
    return potentials
