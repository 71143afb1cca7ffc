"""Groups of look-alike images, and folds that keep each group on one side.

Folders hold many shots of one scene. An image scored against its own twin looks more familiar than tomorrow's traffic
will, and a threshold set on such scores turns away several times what it promised.
"""

from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from openset_training.arrays import Floats, Integers, Mask

FOLD_COUNT = 5

# Distances as shares of the median distance within the class.
ALIKE_IN_FEATURES = 0.6
ALIKE_IN_PIXELS = 0.1
_TWINS = 0.1
# Classes that vary along few axes would otherwise melt into a handful of groups.
_MAX_MEAN_GROUP_SIZE = 8
_MAX_LINKED_AT_ONCE = 2000


def group_lookalikes(features: Floats, labels: Integers, alike: float = ALIKE_IN_FEATURES) -> Integers:
    """A group number for each unit-length vector, by average linkage within its class."""
    groups = np.empty(len(labels), np.int64)
    group_count = 0
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        typical = _median_distance(features[members])
        for rows in _neighbourhoods(features, members):
            groups[rows] = group_count + _link(features[rows], alike * typical, _TWINS * typical)
            group_count = int(groups[rows].max()) + 1
    return groups


def assign_folds(groups: Integers, labels: Integers, rng: np.random.Generator) -> Integers:
    """A fold for each image, with every class spread over the folds as evenly as its groups allow."""
    _, first, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    fold_of_group = np.empty(len(sizes), np.int64)
    totals = np.zeros(FOLD_COUNT)
    filled = {label: np.zeros(FOLD_COUNT) for label in np.unique(labels).tolist()}
    for group in rng.permutation(len(sizes)):
        in_class = filled[labels[first[group]]]
        fold = fold_of_group[group] = np.lexsort((totals, in_class))[0]
        in_class[fold] += sizes[group]
        totals[fold] += sizes[group]
    return fold_of_group[group_of]


def has_lookalike(features: Floats, labels: Integers, asked: Mask, alike: float = ALIKE_IN_FEATURES) -> Mask:
    """Which of the `asked` images have a look-alike among the other images of their class."""
    found = np.zeros(len(labels), bool)
    for label in np.unique(labels[asked]):
        others, rows = features[(labels == label) & ~asked], np.flatnonzero((labels == label) & asked)
        # Tighter than for groups: the nearest of many images is closer than a group's average, even with no twin.
        radius = 0.6 * alike * _median_distance(others) + 1e-4
        for chunk in np.array_split(rows, len(rows) // 1000 + 1):
            found[chunk] = 1 - (features[chunk] @ others.T).max(1) < radius
    return found


def _link(features: Floats, alike: float, twins: float) -> Integers:
    count = len(features)
    if count < 3:
        return np.arange(count)
    tree = linkage(_distances(features), "average")
    heights = tree[:, 2]
    wanted = max(count - int((heights < alike).sum()), round(count / _MAX_MEAN_GROUP_SIZE), 3)
    groups: Integers = fcluster(tree, max(min(wanted, count - int((heights < twins).sum())), 2), "maxclust")
    return groups - 1


def _neighbourhoods(features: Floats, rows: Integers) -> Iterator[Integers]:
    """Linkage is quadratic, so a large class is first halved, again and again, between two far-apart images."""
    if len(rows) <= _MAX_LINKED_AT_ONCE:
        yield rows
        return
    vectors = features[rows]
    pole = vectors[(vectors @ vectors[0]).argmin()]
    order = (vectors @ (pole - vectors[(vectors @ pole).argmin()])).argsort(kind="stable")
    for half in np.array_split(rows[order], 2):
        yield from _neighbourhoods(features, half)


def _distances(features: Floats) -> Floats:
    distances: Floats = np.maximum(1 - (features @ features.T)[np.triu_indices(len(features), 1)], 0)
    return distances


def _median_distance(features: Floats) -> float:
    return float(np.median(_distances(features[:: len(features) // 500 + 1]))) if len(features) > 1 else 0.0
