"""The scikit-learn estimator, and the paper's formulas."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.utils.estimator_checks import check_estimator

from openset.errors import DataError
from openset_training.apah import APAHClassifier
from openset_training.apah.field import Field
from tests.apah.helpers import VARIANTS, clusters, each_of

X, Y = clusters([0, 1, 2], 40)
NEW, NEW_Y = clusters([0, 1, 2], 200, seed=1)
STRANGE, _ = clusters([3, 4, 5], 40, seed=2)


@each_of([{}, {"contra": "class", "approach": "B"}, {"mechanism": 2, "energy": "unsupervised", "approach": "C"}])
def test_passes_scikit_learns_checks(variant):
    check_estimator(APAHClassifier(**variant), on_skip=None)


def test_needs_no_torch():
    code = "import sys; from openset_training.apah import APAHClassifier; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("potential", "expected"), [("exponential", 2 * np.exp(-12.5)), ("inverse", 2 / 13.5)])
def test_potentials_follow_equations_5_and_6(potential, expected):
    field = Field(np.array([[1.0, 1.0]]), np.array([0.5]), np.array([[2.0]]), potential)
    assert field(np.array([[4.0, 5.0]])).item() == pytest.approx(expected)


@each_of([variant for variant in VARIANTS if "rule" not in variant])
@pytest.mark.parametrize("max_points", [4096, 30])
def test_names_known_rows_and_rejects_strange_ones(variant, max_points):
    model = APAHClassifier(foreign_label=-1, threshold=0.1, max_points=max_points, **variant).fit(X, Y)
    answers = model.predict(NEW)
    assert len(model.field_.points) <= max_points
    assert 0.02 < (answers == -1).mean() < 0.18
    assert (answers == NEW_Y)[answers != -1].mean() > 0.99
    assert model.is_foreign(STRANGE).mean() > 0.95
    assert model.is_foreign(NEW + 100).all()


def test_the_sign_rule_leaves_open_space_to_a_class():
    line, labels = np.array([[0.0], [0.1], [1.0], [1.1]]), [0, 0, 1, 1]
    far = [[-2.0], [3.0]]
    assert not APAHClassifier(rule="sign").fit(line, labels).is_foreign(far).any()
    assert APAHClassifier().fit(line, labels).is_foreign(far).all()


def test_a_multiclass_point_feeds_only_its_class():
    assert ((APAHClassifier(mechanism=2).fit(X, Y).field_.psi != 0).sum(1) == 1).all()


def test_a_pair_of_classes_ignores_the_third():
    field = APAHClassifier(contra="class").fit(X, Y).field_
    owners = Y[np.linalg.norm(field.points[:, None] - X, axis=2).argmin(1)]
    sources = [set(owners[column != 0]) for column in field.psi.T]
    assert sources == [{0, 1}, {0, 2}, {1, 0}, {1, 2}, {2, 0}, {2, 1}]


def test_the_unsupervised_contour_ignores_the_labels():
    model = APAHClassifier(mechanism=2, energy="unsupervised")
    assert model.fit(X, Y).raw_score(NEW) == pytest.approx(model.fit(X, np.zeros_like(Y)).raw_score(NEW))


def test_approach_b_asks_only_the_classifiers_choice():
    always_first = DummyClassifier(strategy="constant", constant=0)
    a, b = (APAHClassifier(approach=approach, classifier=always_first).fit(X, Y) for approach in "AB")
    assert (a.predict(NEW) == 0).all()
    assert a.raw_score(NEW[NEW_Y == 1]).min() > b.raw_score(NEW[NEW_Y == 1]).max()


@each_of([{}, {"mechanism": 2}, {"contra": "class"}])
def test_a_users_energy_is_minimised(variant):
    def logistic(potentials, labels):
        signs = np.where(labels[:, None] == np.arange(potentials.shape[1]), 1, -1)
        margins = signs * (potentials - 2)
        return np.logaddexp(0, -margins).sum(), -signs * expit(-margins)

    plain, own = (APAHClassifier(energy=energy, **variant).fit(X, Y) for energy in ("supervised", logistic))
    assert logistic(own.potentials(X), Y)[0] < logistic(plain.potentials(X), Y)[0] / 2
    assert ((own.field_.psi == 0) == (plain.field_.psi == 0)).all()
    assert own.is_foreign(STRANGE).mean() > 0.95


@each_of([{}, {"mechanism": 2}, {"contra": "class"}])
def test_foreign_examples_push_the_contour_back(variant):
    near = X[Y == 0] + 0.1
    names = np.array(["a", "b", "c"])[Y]
    model = APAHClassifier(foreign_label="other", **variant)
    before = model.fit(X, names).raw_score(near).mean()
    model.fit(np.concatenate([X, near]), [*names, *["other"] * len(near)])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.raw_score(near).mean() < before
    assert set(model.predict(NEW + 100)) == {"other"}


def test_numbered_classes_stay_numbers_beside_a_foreign_word():
    model = APAHClassifier(foreign_label="foreign").fit(X, Y)
    assert model.predict([X[1], X[1] + 100]).tolist() == [1, "foreign"]


def test_units_do_not_matter():
    scores = [APAHClassifier().fit(X * unit, Y).score_samples(NEW * unit) for unit in (1e-6, 1, 1e6)]
    assert np.ptp(scores, axis=0).max() < 1e-3


def test_groups_keep_twins_from_breaking_the_promise():
    twins, labels = np.repeat(X, 3, axis=0), np.repeat(Y, 3)
    assert APAHClassifier().fit(twins, labels).is_foreign(NEW).mean() > 0.2
    assert APAHClassifier().fit(twins, labels, groups=np.arange(len(twins)) // 3).is_foreign(NEW).mean() < 0.12


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mechanism": 2, "contra": "class"}, "mechanism 2 has none"),
        ({"mechanism": 2, "rule": "sign"}, "needs mechanism 1"),
        ({"energy": "unsupervised"}, "needs mechanism 2"),
        ({"rule": "sign", "rival_weight": 0.3}, "no effect"),
        ({"approach": "C", "classifier": DummyClassifier()}, "takes no classifier"),
        ({"threshold": 5}, "between 0 and 1"),
        ({"potential": "linear"}, "'exponential' or 'inverse'"),
        ({"energy": lambda potentials, labels: (0.0, 0.0)}, "shaped like"),
    ],
)
def test_refuses_what_makes_no_sense(settings, message):
    with pytest.raises(ValueError, match=message):
        APAHClassifier(**settings).fit(X, Y)


def test_refuses_to_pair_very_many_classes():
    with pytest.raises(DataError, match="at most 50 classes"):
        APAHClassifier(contra="class").fit(*clusters(list(range(51)), 3))
