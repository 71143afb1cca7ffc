"""The same picture gets the same verdict over HTTP, however it was saved."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests.images.pictures import FORMATS, deep_png, saved, scene
from tests.images.test_formats import turned

PICTURE = scene()
GREY = PICTURE.convert("L")
COPIES = {format: (PICTURE, saved(PICTURE, format)) for format in FORMATS} | {
    "progressive": (PICTURE, saved(PICTURE, "JPEG", progressive=True)),
    "CMYK": (PICTURE, saved(PICTURE.convert("CMYK"), "JPEG")),
    "turned": (PICTURE, turned(PICTURE, 6, "JPEG")),
    "12 bits in 16": (GREY, deep_png((np.asarray(GREY) / 255 * 4095).astype(np.uint16))),
    "transparent": (Image.new("RGB", (40, 40), "white"), saved(Image.new("RGBA", (40, 40)), "PNG")),
}


def potentials(verdict):
    return {entry["label"]: entry["potential"] for entry in verdict["classes"]}


@pytest.mark.parametrize("name", COPIES)
def test_every_route_reads_it_as_the_plain_picture(server, name):
    picture, copy = COPIES[name]
    plain = server.client.post("/v1/predict", content=saved(picture, "PNG")).json()
    raw = server.client.post("/v1/predict", content=copy, headers={"content-type": "image/gif"}).json()
    (batched,) = server.client.post("/v1/predict/batch", files={"file": ("wrong.txt", copy)}).json()["results"]
    assert raw == batched
    assert potentials(raw) == pytest.approx(potentials(plain), abs=0.15)


def test_a_108_megapixel_jpeg_is_answered(server):
    photo = saved(Image.new("L", (12_000, 9_000), 128), "JPEG")
    assert server.client.post("/v1/predict", content=photo).json()["foreign"]


def test_an_image_without_a_file_name_keeps_its_place_in_a_batch(server):
    red, blue = (saved(Image.new("RGB", (8, 8), colour), "PNG") for colour in ((200, 30, 30), (30, 30, 200)))
    files = [("note", (None, b"hello")), ("a", (None, red)), ("b", ("blue.png", blue))]
    results = server.client.post("/v1/predict/batch", files=files).json()["results"]
    assert [result["label"] for result in results] == ["red", "blue"]


def test_the_command_reads_a_piped_image(colours):
    red = saved(Image.new("RGB", (8, 8), (200, 30, 30)), "PNG")
    command = [sys.executable, "-m", "openset", "predict", colours, "/dev/stdin", "--json"]
    assert b'"label":"red"' in subprocess.run(command, input=red, capture_output=True, check=True).stdout
