"""Embeddings to groups, by scikit-learn's HDBSCAN (Campello, Moulavi and Sander 2013).

The leaves of its tree are taken, and not its most stable branches. Two groups of one kind are easily given to
`add-class` together, while one group of two kinds must be sorted by hand.
"""

import numpy as np
from sklearn.cluster import HDBSCAN

from openset_training.arrays import Floats, Integers

UNGROUPED = -1
MAX_CLUSTERED = 4000
"""HDBSCAN is quadratic, so past this it sees a sample, and the other images join the groups that it finds."""

_MIN_GROUP_SIZE = 4
_VOTERS = 5
_CHUNK_ROWS = 1024


def cluster(embeddings: Floats) -> Integers:
    """A group number for each unit-length embedding, or UNGROUPED."""
    groups = np.full(len(embeddings), UNGROUPED)
    if len(embeddings) <= _VOTERS:
        return groups
    sample = np.sort(np.random.default_rng(0).permutation(len(embeddings))[:MAX_CLUSTERED])
    vectors = embeddings[sample]
    distances = _distances(vectors, vectors).astype(np.float64)
    distances = np.maximum(distances, distances.T)
    np.fill_diagonal(distances, 0)
    groups[sample] = found = _leaves(distances)
    # No group grows by more than the longest step between its own images.
    np.fill_diagonal(distances, np.inf)
    reach = np.zeros(found.max() + 2)
    np.maximum.at(reach, found, np.partition(distances, _VOTERS - 1)[:, _VOTERS - 1])
    left = np.flatnonzero(groups == UNGROUPED)
    for rows in np.array_split(left, len(left) // _CHUNK_ROWS + 1):
        groups[rows] = _vote(_distances(embeddings[rows], vectors), found, reach)
    return groups


def _leaves(distances: Floats) -> Integers:
    size = max(round(0.45 * len(distances) ** 0.5), _MIN_GROUP_SIZE)
    hdbscan = HDBSCAN(size, min_samples=2, metric="precomputed", cluster_selection_method="leaf", copy=True)
    groups: Integers = hdbscan.fit_predict(distances)
    if groups.max() == UNGROUPED:
        # A tree with no fork has no leaves: the images are all of one kind, or of none.
        groups = hdbscan.set_params(cluster_selection_method="eom", allow_single_cluster=True).fit_predict(distances)
    return groups


def _vote(distances: Floats, groups: Integers, reach: Floats) -> Integers:
    """The group that most of an image's nearest clustered images are in."""
    nearest = distances.argpartition(_VOTERS - 1)[:, :_VOTERS]
    votes = groups[nearest]
    votes[np.take_along_axis(distances, nearest, 1) > reach[votes]] = UNGROUPED
    # A value that holds a majority is also the median.
    winner = np.sort(votes)[:, _VOTERS // 2]
    return np.where((votes == winner[:, None]).sum(1) > _VOTERS // 2, winner, UNGROUPED)


def _distances(first: Floats, second: Floats) -> Floats:
    distances: Floats = np.sqrt(np.maximum(2 - 2 * (first @ second.T), 0))
    return distances
