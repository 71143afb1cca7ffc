"""Characters as people write or type them: in any slant, stroke width, margin, ink and paper."""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

SIDE = 64


@cache
def _font(path: Path) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, SIDE)


def typed(character: str, font: Path) -> Image.Image:
    """A glyph: white on black, of any size."""
    glyph = Image.new("L", (2 * SIDE, 2 * SIDE))
    ImageDraw.Draw(glyph).text((SIDE, SIDE), character, 255, _font(font), anchor="mm")
    return glyph


def doodle(rng: np.random.Generator) -> Image.Image:
    """A glyph that is no character: a zigzag, a box, a triangle or a blot."""
    glyph = Image.new("L", (SIDE, SIDE))
    draw, width, fill = ImageDraw.Draw(glyph), int(rng.integers(2, 7)), 255 if rng.random() < 0.5 else None
    box = (4, 4, *rng.integers(36, 60, 2))
    match rng.integers(6):
        case 0:
            draw.rectangle(box, fill, 255, width)
        case 1:
            draw.regular_polygon((32, 32, 28), 3, int(rng.integers(120)), fill, 255, width)
        case 2:
            draw.ellipse(box, 255)
        case _:
            draw.line(rng.uniform(4, 60, 2 * rng.integers(6, 14)).tolist(), 255, width, "curve")
    return glyph


def restyled(glyph: Image.Image, rng: np.random.Generator, wobble: float) -> Image.Image:
    """`wobble`, from 0 to 1, is how unsteady the hand is."""
    glyph = _centred(glyph, 0.7, 1, (0.5, 0.5))
    glyph = glyph.transform(glyph.size, Image.Transform.MESH, _mesh(rng, wobble), Image.Resampling.BILINEAR)
    # Cutting a blurred stroke high thins it, and cutting it low thickens it.
    blurred = np.asarray(glyph.filter(ImageFilter.GaussianBlur(rng.uniform(0.6, 2))), np.float32)
    level = rng.uniform(0.25, 1) * np.quantile(blurred[np.asarray(glyph) > 0.5 * np.max(glyph)], 0.3)
    glyph = Image.fromarray(np.clip(128 + 8 * (blurred - level), 0, 255).astype(np.uint8) * (blurred > 8))
    stretch = np.exp(rng.normal(0, 0.16))
    return inked(_centred(glyph, rng.uniform(0.33, 1), stretch, rng.beta(4, 4, 2)), rng)


def inked(glyph: Image.Image, rng: np.random.Generator) -> Image.Image:
    dark, light = np.zeros(3), np.full(3, 255.0)
    if rng.random() < 0.7:
        dark, light = rng.uniform(0, 255, 3) * rng.random(), 255 - rng.uniform(0, 255, 3) * rng.random() ** 2
        if light.mean() - dark.mean() < 60:
            return inked(glyph, rng)
    ink, paper = (dark, light) if rng.random() < 0.6 else (light, dark)
    if rng.random() < 0.3 and (light - dark).mean() > 200:  # A fine pen on a large sheet, once it is reduced.
        ink = paper + rng.uniform(0.12, 0.5) * (ink - paper)
    pixels = paper + np.asarray(glyph)[..., None] / 255 * (ink - paper)
    if rng.random() < 0.25:  # As if photographed.
        shade = Image.fromarray(rng.uniform(0.75, 1, (2, 2)).astype(np.float32)).resize(glyph.size)
        pixels = pixels * np.asarray(shade)[..., None] + rng.normal(0, rng.uniform(0, 10), (*pixels.shape[:2], 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _centred(glyph: Image.Image, share: float, stretch: float, place: tuple[float, float]) -> Image.Image:
    """The glyph's longer side takes `share` of the square, and `place` divides the margins."""
    glyph = glyph.crop(glyph.getbbox())
    extent = np.array([glyph.width * stretch, glyph.height])
    extent = np.ceil(extent * share * SIDE / extent.max()).astype(int)
    square = Image.new("L", (SIDE, SIDE))
    corner = ((SIDE - extent) * place).astype(int)
    square.paste(glyph.resize(tuple(extent), Image.Resampling.BICUBIC), tuple(corner))
    return ImageOps.autocontrast(square)


def _mesh(rng: np.random.Generator, wobble: float) -> list:
    """A slight turn and slant, and a random nudge for each knot of a 4 by 4 grid."""
    cell = SIDE // 4
    knots = np.stack(np.meshgrid(range(5), range(5), indexing="ij"), axis=2) * cell - SIDE / 2
    turn, slant = rng.normal(0, 0.03 + 0.08 * wobble, 2)
    knots = knots @ [[1, turn], [slant - turn, 1]] + SIDE / 2 + rng.normal(0, 1.8 * wobble, knots.shape)
    return [
        (
            (x * cell, y * cell, (x + 1) * cell, (y + 1) * cell),
            np.concatenate([knots[x, y], knots[x, y + 1], knots[x + 1, y + 1], knots[x + 1, y]]).tolist(),
        )
        for x in range(4)
        for y in range(4)
    ]
