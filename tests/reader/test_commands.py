"""Every command on one zipped YOLO export, and on a table whose columns need naming."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from openset import Recognizer
from openset.cli import main
from openset.images import Crop
from openset.model.refit_data import RefitData
from tests.shapes import KNOWN_SHAPES, draw_shape

NAMES = (*KNOWN_SHAPES, "stripes", "dots")


def run(*arguments):
    assert main([*map(str, arguments), "--quiet"]) == 0


def write_pictures(folder, part, count, classes, seed):
    """Each picture is a row of shapes, one of each class."""
    rng = np.random.default_rng(seed)
    for kind in ("images", "labels"):
        (folder / part / kind).mkdir(parents=True)
    for number in range(count):
        order, picture = rng.permutation(classes), Image.new("RGB", (48 * classes, 48))
        for place, label in enumerate(order):
            picture.paste(draw_shape(NAMES[label], rng), (48 * place, 0))
        picture.save(folder / part / "images" / f"{number}.png")
        lines = [f"{label} {(place + 0.5) / classes} 0.5 {1 / classes} 1" for place, label in enumerate(order)]
        (folder / part / "labels" / f"{number}.txt").write_text("\n".join(lines))


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "shapes"
    write_pictures(folder, "train", 30, 4, seed=10)
    write_pictures(folder, "valid", 6, 4, seed=11)
    write_pictures(folder, "test", 10, 6, seed=12)
    (folder / "data.yaml").write_text(f"names: {list(NAMES)}")
    return shutil.make_archive(folder, "zip", folder.parent, "shapes")


@pytest.mark.slow
def test_train_keeps_the_crops_of_a_picture_together_and_the_pages_find_them(export, tmp_path):
    model = tmp_path / "model"
    run("train", export, "--out", model, "--preset", "scratch", "--width", 8, "--epochs", 5)
    manifest = Recognizer.load(model).manifest
    rows = RefitData.read(model, manifest).rows
    assert manifest.classes == tuple(sorted(KNOWN_SHAPES))
    pictures = [name.partition("#")[0] for name in rows.names]
    assert len(set(zip(pictures, rows.groups, strict=True))) == len(set(pictures)) == len(set(rows.groups)) == 36
    run("rules", model, "--test", export, "--data", export, "--report", tmp_path / "rules.html")
    assert "data:image/jpeg" in (tmp_path / "rules.html").read_text()


def test_evaluate_scores_the_crops_of_the_test_part(shapes_model, export, tmp_path, capsys):
    # The report shows pictures only of mistakes, and this threshold makes sure of some.
    run("evaluate", shapes_model, export, "--json", "--threshold", 0.9, "--report", tmp_path / "report.html")
    result = json.loads(capsys.readouterr().out)
    assert (result["known_images"], result["foreign_images"]) == (40, 20)
    assert result["data"].startswith(export)
    assert result["closed_set_accuracy"] > 0.9
    assert "data:image/jpeg" in (tmp_path / "report.html").read_text()


def test_calibrate_and_add_class_take_their_own_images_from_it(shapes_copy, export, capsys):
    run("calibrate", shapes_copy, export)
    run("add-class", shapes_copy, "stripes", f"{export}/shapes/test")
    recognizer = Recognizer.load(shapes_copy)
    names = RefitData.read(shapes_copy, recognizer.manifest).rows.names
    assert sum(name.startswith("shapes/valid/images/") for name in names) >= 19
    frame = Image.new("RGB", (200, 100))
    frame.paste(draw_shape("stripes", np.random.default_rng(0)), (100, 20))
    assert recognizer.predict(Crop(frame, (100, 20, 148, 68))).closest == "stripes"
    assert main(["add-class", str(shapes_copy), "rings", export]) == 1
    assert "labels no image 'rings'" in capsys.readouterr().err


def test_boxes_that_were_taught_can_be_withdrawn(shapes_copy, export, capsys):
    def stored():
        return len(RefitData.read(shapes_copy, Recognizer.load(shapes_copy).manifest).rows)

    before, part = stored(), f"{export}/shapes/valid"
    run("teach", shapes_copy, part)
    assert stored() == before + 24
    run("teach", shapes_copy, "--withdraw", part)
    assert stored() == before
    assert main(["teach", str(shapes_copy), "--traffic", export]) == 1
    assert "is a zip. Unpack it" in capsys.readouterr().err


def test_teach_takes_a_table_by_the_column_that_is_named(shapes_copy, tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "new"
    folder.mkdir()
    for number in range(5):
        draw_shape("dots", rng).save(folder / f"{number}.png")
    (folder / "list.csv").write_text("nr,guess,truth\n" + "".join(f"{number},disc,dots\n" for number in range(5)))
    run("teach", shapes_copy, folder / "list.csv", "--label-column", "truth")
    assert Recognizer.load(shapes_copy).predict(folder / "0.png").closest == "dots"
