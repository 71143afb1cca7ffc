"""Drawn images to train on: each class is a shape, in any colour, size and place."""

import numpy as np
from PIL import Image, ImageDraw

KNOWN_SHAPES = ("disc", "square", "triangle", "cross")
OTHER_SHAPES = ("ring", "stripes", "dots")
SMALL_AND_QUICK = {"preset": "scratch", "width": 12, "epochs": 10}
"""Options for `train` that learn these shapes in a few seconds."""


def draw_shape(shape, rng, side=48):
    image = Image.new("RGB", (side, side), tuple(rng.integers(170, 256, 3)))
    draw, ink = ImageDraw.Draw(image), tuple(rng.integers(0, 110, 3))
    r = side * rng.uniform(0.28, 0.38)
    x, y = side / 2 + rng.uniform(-0.08, 0.08, 2) * side
    box = (x - r, y - r, x + r, y + r)
    match shape:
        case "disc":
            draw.ellipse(box, ink)
        case "square":
            draw.rectangle(box, ink)
        case "triangle":
            draw.polygon([(x, y - r), (x + r, y + r), (x - r, y + r)], ink)
        case "cross":
            draw.line(box, ink, side // 8)
            draw.line((x - r, y + r, x + r, y - r), ink, side // 8)
        case "ring":
            draw.ellipse(box, outline=ink, width=side // 14)
        case "stripes":
            for top in np.arange(rng.uniform(0, 5), side, side / 5):
                draw.line((0, top, side, top), ink, side // 12)
        case "dots":
            for centre in rng.uniform(0, side, (14, 2)):
                draw.circle(tuple(centre), side / 14, ink)
    return image


def write_shapes(folder, shapes, count, seed=0):
    """A class folder of `count` images for each shape."""
    rng = np.random.default_rng(seed)
    for shape in shapes:
        (folder / shape).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            draw_shape(shape, rng).save(folder / shape / f"{seed}-{index:03}.png")
    return folder
