"""Drawn parts: a tall plate with two holes on a dark belt, perhaps with a flaw."""

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 160, 320
_METALS = {"steel": (170, 175, 185), "brass": (200, 165, 70), "copper": (190, 95, 60)}


def draw_part(rng, metal="steel", flaw=None):
    """The image, and the box around its flaw: a "stain", a "stamp", a "sticker" or a "crack"."""
    image = Image.new("RGB", (WIDTH, HEIGHT), (40, 42, 45))
    draw, (x, y) = ImageDraw.Draw(image), rng.integers(-4, 5, 2)
    draw.rounded_rectangle((x + 20, y + 20, x + 140, y + 300), 14, tuple(_METALS[metal] + rng.integers(-8, 9)))
    for centre in (55, 265):
        draw.circle((x + 80, y + centre), 16, (40, 42, 45))
    left, top = int(rng.integers(36, 96)), int(rng.integers(90, 200))
    box = (left, top, left + 28, top + 28)
    if flaw == "crack":
        draw.line([(left + step + rng.integers(-3, 4), top + step) for step in range(0, 29, 4)], (70, 70, 75), 1)
    elif flaw == "sticker":
        draw.rectangle(box := (26, 100, 134, 214), (20, 60, 220))
    elif flaw:
        draw.ellipse(box, {"stain": (200, 20, 150), "stamp": (20, 190, 60)}[flaw])
    brushed = rng.normal(0, 2, (1, WIDTH, 1)) + rng.normal(0, 2, (HEIGHT, WIDTH, 1))
    return Image.fromarray((image + brushed).clip(0, 255).astype(np.uint8)), box


def write_parts(folder, count, seed, **kind):
    """Each file, with its flaw's box."""
    rng, boxes = np.random.default_rng(seed), {}
    folder.mkdir(parents=True, exist_ok=True)
    for path in (folder / f"{seed}-{index:03}.png" for index in range(count)):
        image, boxes[path] = draw_part(rng, **kind)
        image.save(path, compress_level=1)
    return boxes


def overlap(first, second):
    return all(first[low] < second[low + 2] and second[low] < first[low + 2] for low in (0, 1))
