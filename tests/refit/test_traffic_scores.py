"""Labelled and unlabelled traffic must be scored alike, as together they set the threshold."""

import numpy as np

from openset.arrays import unit_length
from openset_training.calibration.fitting import fit_heads
from openset_training.config.heads import HeadSettings
from openset_training.refit.labels import Contents, Labels, with_labels, with_traffic
from tests.apah.helpers import clusters, refit_data


def test_a_labelled_image_scores_like_the_unlabelled_ones_of_its_scene():
    classes, settings = ("a", "b", "c"), HeadSettings()
    scenes, labels = clusters([0, 1, 2], 6, seed=1, noise=1.5)
    shots = unit_length(scenes + 0.05 * np.random.default_rng(0).standard_normal((6, *scenes.shape), np.float32))
    taught, names = np.concatenate(shots[:3]), [classes[label] for label in np.tile(labels, 3)]
    trained = Contents(classes, refit_data(*clusters([0, 1, 2], 40)))
    contents, _ = with_labels(trained, Labels(taught, names, [str(row) for row in range(len(names))]), settings)
    assert len(np.unique(contents.data.rows.groups[contents.data.rows.taught])) <= len(scenes)

    traffic = fit_heads(with_traffic(contents.data, np.concatenate(shots)), len(classes), settings).traffic
    assert traffic.labelled.sum() == len(taught)
    gap = traffic.raw_scores[~traffic.labelled].mean() - traffic.raw_scores[traffic.labelled].mean()
    assert abs(gap) < 0.2
