"""`openset predict`."""

import argparse
import io
import os
import sys
from collections.abc import Iterator
from itertools import tee
from pathlib import Path

from openset.cli.arguments import AddParser, fraction, positive_integer
from openset.errors import ImageError, OpensetError
from openset.text import printable

_BROKEN_PIPE = 141


def register(add_parser: AddParser) -> None:
    parser = add_parser("predict", help="answer for image files and folders")
    parser.add_argument("model", metavar="MODEL", type=Path, help="a model folder")
    parser.add_argument("paths", metavar="PATH", nargs="+", help="an image, or a folder to search for images")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print a line of JSON for each image")
    output.add_argument("--csv", action="store_true", help="print CSV")
    parser.add_argument(
        "--threshold",
        type=fraction,
        help="the share of known images to turn away (default: OPENSET_THRESHOLD, else the model's)",
    )
    parser.add_argument(
        "--top", metavar="N", type=positive_integer, help="classes to list (default: 1 in the table, otherwise 3)"
    )
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="where the network runs")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # JSON and CSV are UTF-8 whatever the locale; a table escapes what its terminal cannot show.
        sys.stdout.reconfigure(encoding="utf-8" if arguments.json or arguments.csv else None, errors="backslashreplace")
    try:
        status = _predict(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain as it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    return status


def _predict(arguments: argparse.Namespace) -> int:
    from openset.cli import listings
    from openset.manifest import FOREIGN
    from openset.recognizer import DEFAULT_TOP, Recognizer

    recognizer = Recognizer.load(arguments.model, threads=1, device=arguments.device)
    manifest = recognizer.manifest
    threshold = _threshold(arguments.threshold, manifest.threshold)
    if caveat := manifest.calibration.caveat(threshold):
        print(f"openset: {caveat}", file=sys.stderr)
    top = min(arguments.top or (DEFAULT_TOP if arguments.json or arguments.csv else 1), len(manifest.classes))
    if arguments.json:
        write = listings.json_lines()
    else:
        write = listings.csv_rows(top) if arguments.csv else listings.table([*manifest.classes, FOREIGN], top)

    empty_folders: list[str] = []
    names, images = tee(_files(arguments.paths, empty_folders))
    total = unreadable = 0
    for name, outcome in zip(names, recognizer.predict_each(images, threshold=threshold, top=top), strict=True):
        write(name, outcome)
        total += 1
        unreadable += isinstance(outcome, ImageError)
    for folder in empty_folders:
        print(f"openset: {printable(folder)} holds no images.", file=sys.stderr)
    if unreadable:
        print(f"openset: {unreadable} of {total} images could not be read.", file=sys.stderr)
    return 1 if unreadable or empty_folders else 0


def _threshold(given: float | None, of_model: float) -> float:
    if given is not None:
        return given
    text = os.environ.get("OPENSET_THRESHOLD")
    try:
        return fraction(text) if text else of_model
    except (ValueError, argparse.ArgumentTypeError):
        raise OpensetError(f"OPENSET_THRESHOLD must be a number between 0 and 1, not {text!r}.") from None


def _files(paths: list[str], empty_folders: list[str]) -> Iterator[str]:
    from openset.images import find_images

    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (`Path("")` is the current folder)
            yield path
            continue
        found = map(str, find_images(path))
        if first := next(found, None):
            yield first
            yield from found
        else:
            empty_folders.append(path)
