"""Rules over the features of a fitted `APAHClassifier`."""

import numpy as np
from numpy.typing import ArrayLike

from openset_training.apah.estimator import APAHClassifier
from openset_training.rules.fitting import fit_rules
from openset_training.rules.probes import probes
from openset_training.rules.rule_set import RuleSet

_PROBES = 20_000
_REACH = 1.5
_NEARNESS = 2


def extract_rules(classifier: APAHClassifier, vectors: ArrayLike, max_rules: int = 6, seed: int = 0) -> RuleSet:
    """Rules that mimic `classifier` around `vectors`. Their labels are positions in `classifier.classes_`."""
    rng = np.random.default_rng(seed)
    points = probes(np.asarray(vectors, np.float64), _PROBES, rng, _REACH, _NEARNESS)
    return fit_rules(points, classifier.verdicts(points), max_rules, rng)
