import csv
import io
import json
import subprocess
import sys

import pytest

from openset.cli import main

NAME = "train/cross/0-007.png"


@pytest.fixture
def predict(shapes_model, capsys):
    def run(*arguments):
        main(["predict", str(shapes_model), *map(str, arguments)])
        return capsys.readouterr().out

    return run


def test_a_training_image_is_its_own_nearest_in_every_listing(predict, shapes_data):
    arguments = (shapes_data / "missing.png", shapes_data / NAME, "--explain")
    failed, answer = map(json.loads, predict(*arguments, "--json").splitlines())
    assert set(failed) == {"path", "error"}
    assert answer["nearest"][0] == {"name": NAME, "label": "cross", "similarity": 1}
    similarities = [image["similarity"] for image in answer["nearest"]]
    assert similarities == sorted(similarities, reverse=True)
    names = [image["name"] for image in answer["nearest"]]
    assert len(set(names)) == 3

    failed, row = csv.DictReader(io.StringIO(predict(*arguments, "--csv")))
    assert (failed["nearest_1"], bool(failed["error"])) == ("", True)
    assert [row[f"nearest_{rank}"] for rank in (1, 2, 3)] == names
    assert (row["nearest_class_1"], row["error"]) == ("cross", "")
    assert f"    near {NAME} (cross, 1.00)\n" in predict(*arguments)


def test_explaining_changes_no_verdict(predict, shapes_data):
    plain, explained = (
        [json.loads(line) for line in predict(shapes_data / "test", "--json", *options).splitlines()]
        for options in ([], ["--explain"])
    )
    assert [(line["path"], line["label"]) for line in explained] == [(line["path"], line["label"]) for line in plain]
    assert [line["score"] for line in explained] == pytest.approx([line["score"] for line in plain], abs=1e-3)
    assert "nearest" not in plain[0]


def test_a_model_without_refit_data_says_so(colours, shapes_data, capsys):
    assert main(["predict", str(colours), str(shapes_data / NAME), "--explain"]) == 1
    output = capsys.readouterr()
    assert (output.out, "without refit data" in output.err) == ("", True)


def test_explaining_needs_only_the_base_install(shapes_model, shapes_data):
    script = """import sys, openset.cli as cli
sys.modules.update(dict.fromkeys(cli._TRAINING_MODULES))
sys.exit(cli.main())"""
    command = [sys.executable, "-c", script, "predict", shapes_model, shapes_data / NAME, "--explain"]
    assert f"near {NAME}" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
