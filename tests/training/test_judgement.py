"""What `train` and `evaluate` say of a model."""

import json
import shutil

import numpy as np
import pytest

from openset_training import evaluate, train
from openset_training.calibration.estimate import estimate_caught
from openset_training.config.heads import HeadSettings
from openset_training.judgement import judge, judge_accuracy
from tests.apah.helpers import clusters, refit_data
from tests.shapes import write_shapes


def trained_on_one_shape(folder, classes, each):
    """No model can tell these classes apart."""
    for seed, name in enumerate(classes):
        shutil.move(write_shapes(folder / "drawn", ["disc"], each, seed) / "disc", folder / "data" / name)
    return train(folder / "data", folder / "model", preset="scratch", width=8, epochs=1, quiet=True)


def test_a_good_model_is_ready(shapes_training, shapes_data):
    for judgement in (shapes_training.judgement, evaluate(shapes_training.folder, shapes_data, quiet=True).judgement):
        assert (judgement.grade, judgement.advice) == ("ready", [])


def test_classes_that_cannot_be_told_apart_are_not_offered_for_serving(tmp_path):
    text = str(trained_on_one_shape(tmp_path, "abc", 50))
    assert "Judgement: not working." in text
    assert "--preset balanced" in text
    assert "openset serve" not in text


def test_two_faults_with_one_remedy_give_it_once(tmp_path):
    judgement = trained_on_one_shape(tmp_path, "ab", 12).judgement
    assert any("too few to tell" in reason for reason in judgement.reasons)
    assert any("Crop" in step for step in judgement.advice)
    assert sum("Add more images" in step for step in judgement.advice) == 1


def test_a_large_class_does_not_hide_a_small_one_that_is_never_named():
    truth = np.repeat([0, 1, 2, 3], [300, 300, 300, 10])
    judgement = judge(judge_accuracy("abcd", truth, truth % 3, "images"), {"backbone": "any", "size": 112})
    assert judgement.grade == "weak"
    assert "d (0% right)" in str(judgement)
    assert all(step in str(judgement) for step in ("more images", "Crop", "--preset accurate", "--size 224"))


@pytest.mark.parametrize(("shift", "told"), [(-0.7, "far too few"), (0.7, "far too many")])
def test_evaluate_says_when_the_threshold_is_far_off_either_way(shapes_copy, shapes_data, shift, told):
    manifest = shapes_copy / "manifest.json"
    fields = json.loads(manifest.read_text())
    fields["calibration"]["raw_scores"] = [score + shift for score in fields["calibration"]["raw_scores"]]
    manifest.write_text(json.dumps(fields))
    evaluation = evaluate(shapes_copy, shapes_data, quiet=True)
    assert evaluation.judgement.grade == "weak"
    assert told in str(evaluation)
    assert "openset calibrate" in str(evaluation)


def test_the_estimate_is_low_for_near_unknowns_however_distinct_the_classes_are():
    far, close = (refit_data(*clusters(list(range(8)), 60, noise=noise)).rows for noise in (0.3, 2))
    caught = estimate_caught(far, HeadSettings(), 0.05)
    assert caught.similar < 0.4
    assert caught.distinct > 0.9
    assert estimate_caught(close, HeadSettings(), 0.05).distinct < 0.5
