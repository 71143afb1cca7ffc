"""The few patches that stand for an unlabelled image, so that it can be scored again after teaching.

Its worst patches alone would not do. If they all lie on a mark that is then taught as good, they say nothing of the
rest, the image seems flawless, and a threshold that is set on such images rejects nearly all others. So most places go
to the patches that are least like the other images', which stay the worst once what is common has been taught.
"""

from collections.abc import Sequence

import numpy as np

from openset.arrays import Patches
from openset.errors import ImageError
from openset.model.recognizer import Features, Recognizer
from openset_training.apah.patch_points import POINTS_AN_IMAGE, SCORED_PATCHES, Points, image_points, worst_patches
from openset_training.data.reader import ImageFile

_COMPARED_IMAGES = 16


def common_points(recognizer: Recognizer, paths: Sequence[ImageFile]) -> Points | None:
    """Of a few images from all over `paths`, with their positions as groups."""
    positions = range(0, len(paths), len(paths) // _COMPARED_IMAGES + 1) if recognizer.manifest.patch_grid else range(0)
    read = zip(positions, recognizer.features_each(paths[position] for position in positions), strict=True)
    patches = {position: image.patches for position, image in read if not isinstance(image, ImageError)}
    if not patches:
        return None
    points = image_points(np.array([*patches.values()]))
    return Points(np.concatenate(points), np.repeat([*patches], POINTS_AN_IMAGE))


def kept_patches(recognizer: Recognizer, image: Features, position: int, common: Points | None) -> Patches:
    """The first of them give the image's present score."""
    assert image.patches is not None
    scores = recognizer.read_out(image.embedding[None], image.patches[None]).patch_scores
    assert scores is not None
    patches = image.patches[scores[0].argsort(kind="stable")]
    distances = common.distances(patches[None], np.array([position]))[0] if common else np.zeros(len(patches))
    distances[:SCORED_PATCHES] = np.inf
    return worst_patches(patches, distances)
