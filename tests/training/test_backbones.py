"""timm backbones from local weights, and the export checks. Only slow tests download real weights."""

from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from PIL import Image, ImageDraw
from safetensors.torch import save_file

from openset import OpensetError, Recognizer
from openset_training import train
from openset_training.export.checks import ExportError, check_heads, check_network, int8_is_faithful
from openset_training.networks.embedder import Embedder, TransformerBody
from openset_training.networks.lean_transformer import is_plain_transformer, lean
from tests.shapes import write_shapes


def local_weights(name, folder):
    torch.manual_seed(0)
    save_file(timm.create_model(name).state_dict(), folder / "weights.safetensors")
    return folder / "weights.safetensors"


@pytest.mark.parametrize(("backbone", "int8"), [("test_vit.r160_in1k", True), ("test_resnet.r160_in1k", False)])
def test_two_classes_of_five_images_reject_an_unrelated_photo(backbone, int8, tmp_path):
    # Colours, because a network with random weights cannot see shapes.
    data, rng = tmp_path / "data", np.random.default_rng(0)
    for name, colour in (("orange", (220, 130, 40)), ("lime", (120, 210, 60))):
        (data / name).mkdir(parents=True)
        for index in range(5):
            speckled = colour + rng.integers(-15, 15, 3) + rng.integers(-20, 20, (6, 6, 3))
            Image.fromarray(speckled.astype(np.uint8)).save(data / name / f"{index}.png")
    options = {"backbone": backbone, "weights": local_weights(backbone, tmp_path), "size": 48, "teacher_size": 64}
    summary = train(data, tmp_path / "model", tuned_blocks=2, quiet=True, **options)
    recognizer = Recognizer.load(tmp_path / "model")
    night = Image.fromarray(np.random.default_rng(0).integers(0, 60, (90, 120, 3), np.uint8))
    assert recognizer.predict(night).foreign
    assert "too few to promise" in str(summary)
    assert summary.judgement.grade == "weak"
    assert summary.manifest.training["int8"] == int8
    assert (summary.manifest.preprocessing.least_side, summary.manifest.model_dump()["format_version"]) == (72, 2)
    assert str(tmp_path) not in summary.manifest.model_dump_json()

    paths = sorted(data.glob("*/*"))
    assert [recognizer.predict(path).label for path in paths] == [path.parent.name for path in paths]
    pixels = np.array([recognizer.pixels(image) for image in (paths[0], night)])
    np.testing.assert_allclose(recognizer.embed(pixels)[:1], recognizer.embed(pixels[:1]), atol=1e-5)


def test_the_lean_transformer_computes_the_same_embedding():
    torch.manual_seed(0)
    transformer = timm.create_model("test_vit", img_size=48, num_classes=0, init_values=0.3, reg_tokens=2)
    for parameter in transformer.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    embedder = Embedder(TransformerBody(transformer), 48, (0.5,) * 3, (0.3,) * 3).eval()
    sample, others = torch.randint(0, 256, (2, 4, 48, 48, 3), dtype=torch.uint8)
    assert is_plain_transformer(embedder)
    torch.testing.assert_close(lean(embedder, sample)(others), embedder(others), atol=1e-5, rtol=1e-4)


def test_an_export_that_differs_fails_loudly(shapes_training):
    embeddings, heads = shapes_training.rows.embeddings[::40], shapes_training.fitted.heads
    for wrong in (embeddings[::-1], np.full_like(embeddings, np.nan)):
        with pytest.raises(ExportError, match="off torch's"):
            check_network(wrong, embeddings, int8=True)
    stronger = replace(heads, field=replace(heads.field, psi=1.2 * heads.field.psi))
    with pytest.raises(ExportError, match="potentials"):
        check_heads(Recognizer.load(shapes_training.folder), stronger, embeddings, int8=False)


@pytest.mark.parametrize(
    ("angles", "faithful"), [([0.1] * 24, True), ([0.2] * 24, False), ([0.05] * 23 + [0.55], False)]
)
def test_int8_is_passed_over_where_the_export_check_would_refuse_it(angles, faithful):
    served, from_torch = np.c_[np.cos(angles), np.sin(angles)], np.tile([1.0, 0.0], (24, 1))
    assert int8_is_faithful(served, from_torch) == faithful


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"preset": "best"}, "no preset 'best'"),
        ({"backbone": "resnet17"}, "neither small_cnn nor"),
        ({"weights": "nowhere.pt"}, "not a file of weights"),
        ({"rho": 1.5}, "rho cannot be 1.5"),
        ({"epoch": 3}, "epoch cannot be"),
        ({"threshold": 5}, "between 0 and 1"),
        ({"preset": "scratch", "epochs": 0}, "at least one epoch"),
        ({"width": 8}, "width has no effect on vit_small"),
        ({"preset": "scratch", "anchor_weight": 1}, "anchor_weight has no effect on small_cnn"),
        ({"groups": "("}, "not a regular expression"),
        ({"device": "tpu"}, "no device 'tpu'"),
    ],
)
def test_a_wrong_option_is_named_and_nothing_is_written(options, cause, shapes_data, tmp_path):
    with pytest.raises(OpensetError, match=cause):
        train(shapes_data, tmp_path / "model", **options)
    assert not (tmp_path / "model").exists()


def test_a_size_that_would_crop_and_weights_of_another_model_are_refused(tmp_path):
    data, weights = write_shapes(tmp_path / "data", ("disc", "cross"), 3), local_weights("test_vit", tmp_path)
    with pytest.raises(OpensetError, match="multiple of 16"):
        train(data, tmp_path / "model", backbone="test_vit", weights=weights, size=50, quiet=True)
    with pytest.raises(OpensetError, match="not hold the weights of test_resnet"):
        train(data, tmp_path / "model", backbone="test_resnet", weights=weights, quiet=True)


@pytest.mark.slow
def test_drawings_on_white_keep_an_int8_network(tmp_path):
    """With the real network, whose first block loses flat areas in int8."""
    rng = np.random.default_rng(0)
    for colour in ("maroon", "navy"):
        (tmp_path / "data" / colour).mkdir(parents=True)
        for index in range(12):
            drawing = Image.new("RGB", (224, 224), "white")
            ImageDraw.Draw(drawing).line(rng.integers(20, 200, 8).tolist(), colour, 3)
            drawing.save(tmp_path / "data" / colour / f"{index}.png")
    assert train(tmp_path / "data", tmp_path / "model", epochs=0, quiet=True).manifest.training["int8"]
