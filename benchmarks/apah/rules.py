"""The rules' five criteria. A result is `Quality` by the points that it was measured on."""

from dataclasses import asdict
from statistics import fmean

import numpy as np
from sklearn.datasets import load_iris
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks.photo_suite import DATA, Split, trained_model
from openset_training.apah import APAHClassifier
from openset_training.rules.from_estimator import extract_rules
from openset_training.rules.from_model import extract_model_rules
from openset_training.rules.quality import score_rules


def on_iris(columns: list[int]) -> dict[str, dict[str, float | None]]:
    """Five folds, five times over. Neither the contour nor the rules have seen the flowers that score them."""
    features, species = load_iris(return_X_y=True)
    features, rng, runs = features[:, columns], np.random.default_rng(0), {"flowers": [], "uniform": []}
    for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=1).split(features, species):
        contour = APAHClassifier().fit(features[train], species[train])
        sessions = [extract_rules(contour, features[train], max_rules=6, seed=seed) for seed in range(3)]
        uniform = rng.uniform(features.min(0), features.max(0), (2000, len(columns)))
        for name, points, truth in (("flowers", features[test], species[test]), ("uniform", uniform, None)):
            runs[name].append(asdict(score_rules(sessions, points, contour.verdicts(points), truth)))
    return {
        name: {key: None if scores[0][key] is None else fmean(score[key] for score in scores) for key in scores[0]}
        for name, scores in runs.items()
    }


def on_photos(name: str) -> dict[str, dict[str, float | None]]:
    return extract_model_rules(trained_model(Split(name, 1)), test=DATA / name, quiet=True).to_dict()["quality"]
