"""An inspection model through the commands that change a model, and through the service."""

import io
import shutil

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from openset import Recognizer
from openset.cli import main
from openset.model.folder import read_manifest
from openset_training import add_class, calibrate, remove_class, teach
from openset_training.console import Console
from openset_training.data.embedded import answer, embed_files
from openset_training.review.session import Session
from tests.browser import chromium, strict_page
from tests.inspection.parts import HEIGHT, WIDTH, write_parts
from tests.live_server import live_server, wait_for
from tests.refit.helpers import refit_data, reviewing, share_labelled, verdicts


def test_the_worst_patches_score_as_the_whole_image_does(plates_model, line):
    recognizer, paths = Recognizer.load(plates_model), sorted(line.glob("*/*"))[::4]
    _, embeddings, patches = embed_files(recognizer, paths, Console(quiet=True))
    assert patches.shape[1] < np.prod(recognizer.manifest.patch_grid)
    served = [verdict.score for verdict in recognizer.predict_each(paths)]
    assert answer(recognizer, embeddings, patches).scores == pytest.approx(served, abs=1e-4)


def test_a_mark_that_is_taught_as_good_is_accepted_until_it_is_withdrawn(plates_copy, line, tmp_path):
    write_parts(tmp_path / "labels/good", 12, seed=7, flaw="stamp")
    teach(plates_copy, tmp_path / "labels", quiet=True)
    assert share_labelled(plates_copy, line / "stamp", "good") >= 0.6
    assert share_labelled(plates_copy, line / "stain", "foreign") == 1
    assert not teach(plates_copy, tmp_path / "labels", quiet=True).counts.taught
    teach(plates_copy, withdraw=tmp_path / "labels", quiet=True)
    assert share_labelled(plates_copy, line / "stamp", "foreign") == 1


def test_a_taught_defect_lowers_the_scores_of_its_like(plates_model, plates_copy, line, tmp_path):
    write_parts(tmp_path / "labels/foreign", 4, seed=7, flaw="stain")
    teach(plates_copy, tmp_path / "labels", quiet=True)
    before, after = ([each.score for each in verdicts(model, line / "stain")] for model in (plates_model, plates_copy))
    assert np.median(np.divide(after, before)) < 0.5
    assert share_labelled(plates_copy, line / "good", "good") >= 0.8


def test_a_second_class_is_named_and_inspected(plates_copy, line, tmp_path):
    for seed, (name, count, flaw) in enumerate([("taught", 20, None), ("new", 10, None), ("stained", 4, "stain")], 10):
        write_parts(tmp_path / name, count, seed, metal="brass", flaw=flaw)
    assert share_labelled(plates_copy, tmp_path / "new", "foreign") == 1
    add_class(plates_copy, "brass", tmp_path / "taught", quiet=True)
    assert share_labelled(plates_copy, tmp_path / "new", "brass") >= 0.7
    assert share_labelled(plates_copy, line / "good", "good") >= 0.7
    assert {(each.label, each.closest) for each in verdicts(plates_copy, tmp_path / "stained")} == {
        ("foreign", "brass")
    }
    remove_class(plates_copy, "brass", quiet=True)
    assert share_labelled(plates_copy, tmp_path / "new", "foreign") == 1


def test_calibration_holds_through_a_later_refit(plates_copy, line, tmp_path):
    write_parts(tmp_path / "new/good", 60, seed=6)
    calibrated = calibrate(plates_copy, tmp_path / "new", quiet=True).manifest.calibration
    write_parts(tmp_path / "labels/good", 1, seed=7)
    refitted = teach(plates_copy, tmp_path / "labels", quiet=True).manifest.calibration
    assert refitted.size == calibrated.size != 40
    assert np.median(refitted.raw_scores) == pytest.approx(np.median(calibrated.raw_scores), abs=0.2)
    write_parts(tmp_path / "unlabelled", 25, seed=8)
    calibrate(plates_copy, tmp_path / "unlabelled", quiet=True)
    assert len(refit_data(plates_copy).unlabelled_patches) == 25


def test_a_review_sets_the_threshold_from_traffic(plates_copy, line, tmp_path):
    traffic = shutil.copytree(line, tmp_path / "traffic")
    write_parts(traffic / "good", 40, seed=8)
    session = Session(plates_copy, traffic, tmp_path / "labels", 30, Console(quiet=True))
    while session.queue:
        path = session.traffic.paths[session.queue[0]]
        session.label([session.queue[0]], "foreign" if path.parent.name == "stain" else "good")
    session.publish()
    assert session.refit().effect.after.caught.value > 0.9
    assert share_labelled(plates_copy, traffic / "stain", "foreign") == 1
    assert session.located(next((traffic / "stain").iterdir())).region.map


def test_a_large_mark_on_all_traffic_is_taught_and_the_threshold_holds(plates_copy, tmp_path):
    for seed, (name, count) in enumerate({"traffic": 200, "new": 50}.items(), 20):
        write_parts(tmp_path / name, count, seed, flaw="sticker")
    (tmp_path / "labels/good").mkdir(parents=True)
    for path in sorted((tmp_path / "traffic").iterdir())[:20]:
        shutil.copy(path, tmp_path / "labels/good")
    assert teach(plates_copy, tmp_path / "labels", traffic=tmp_path / "traffic", quiet=True).effect
    scores = [verdict.score for verdict in verdicts(plates_copy, tmp_path / "new")]
    assert 0.3 < np.median(scores) < 0.7


def test_the_service_gives_the_region_and_follows_the_folder(plates_copy, line, tmp_path):
    stamped, first = next((line / "stamp").iterdir()), read_manifest(plates_copy).version()
    box = list(Recognizer.load(plates_copy).predict(stamped).region.box)
    with live_server(plates_copy) as server:

        def predict(**query):
            return server.client.post("/v1/predict", content=stamped.read_bytes(), params=query).json()

        assert predict()["region"] == {"box": box, "extent": [0, 0, WIDTH, HEIGHT], "map": None}
        assert np.shape(predict(map=True)["region"]["map"]) == (12, 6)
        assert server.client.get("/v1/model").json()["patch_grid"] == [6, 12]

        (tmp_path / "labels/good").mkdir(parents=True)
        with Image.open(stamped) as image:
            image.save(tmp_path / "labels/good/stamped.jpg", quality=95)
        teach(plates_copy, tmp_path / "labels", quiet=True)
        wait_for(lambda: predict()["label"] == "good")
        assert main(["rollback", str(plates_copy)]) == 0
        wait_for(lambda: predict()["model"]["version"] == first)


@pytest.mark.slow
def test_the_service_page_draws_the_box(plates_model, line):
    stamped = next((line / "stamp").iterdir())
    box = Recognizer.load(plates_model).predict(stamped).region.box
    with live_server(plates_model) as server, chromium() as browser, strict_page(browser) as page:
        page.goto(server.url)
        page.set_input_files("#files", stamped)
        expect(page.locator(".card .region")).to_be_visible()
        frame, drawn = (page.locator(f".card {part}").bounding_box() for part in (".frame", ".region"))
        corner = [(drawn[axis] - frame[axis]) * HEIGHT / frame["height"] for axis in "xy"]
        assert corner == pytest.approx(box[:2], abs=3)


@pytest.mark.slow
def test_the_review_page_draws_the_box(plates_copy, line):
    with reviewing(plates_copy, line / "stamp") as review:
        picture = httpx.get(f"{review.url}pictures/0?large=1", trust_env=False, timeout=60).content
    red, green, _ = np.array(Image.open(io.BytesIO(picture)), int).T
    assert (red > green + 150).sum() > 200
