"""The three ways in which `openset predict` prints its answers, each a line at a time."""

import csv
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from unicodedata import combining, east_asian_width

import orjson

from openset.errors import ImageError
from openset.text import printable, spreadsheet_cell
from openset.verdict import Verdict

Listing = Callable[[str, Verdict | ImageError], object]


def json_lines() -> Listing:
    def write(path: str, outcome: Verdict | ImageError) -> None:
        fields = vars(outcome) if isinstance(outcome, Verdict) else {"error": str(outcome)}
        if path.isprintable():
            sys.stdout.write(orjson.dumps({"path": path, **fields}, option=orjson.OPT_APPEND_NEWLINE).decode())
        else:
            # All in ASCII escapes, which carry even a name that is not UTF-8 back to Python unchanged.
            sys.stdout.write(json.dumps({"path": path, **fields}, default=asdict, separators=(",", ":")) + "\n")

    return write


def csv_rows(top: int) -> Listing:
    ranked = [f"{column}_{rank}" for rank in range(1, top + 1) for column in ("class", "probability")]
    header = ["path", "label", "foreign", "closest", "score", "threshold", "atypical", *ranked, "error"]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(header)

    def write(path: str, outcome: Verdict | ImageError) -> None:
        cells: list[object] = [spreadsheet_cell(path)]
        if isinstance(outcome, ImageError):
            cells += [""] * (len(header) - 2) + [spreadsheet_cell(str(outcome))]
        else:
            cells += [spreadsheet_cell(outcome.label), str(outcome.foreign).lower(), spreadsheet_cell(outcome.closest)]
            cells += [outcome.score, outcome.threshold, f"{outcome.atypical:.6g}"]
            for entry in outcome.classes:
                cells += [spreadsheet_cell(entry.label), f"{entry.probability:.6g}"]
            cells.append("")
        writer.writerow(cells)

    return write


def table(labels: Sequence[str], top: int) -> Listing:
    """The path comes last, so that columns line up without holding every row back."""
    width = max(_width(printable(label)) for label in ("closest", *labels))
    padded = {label: printable(label) + " " * (width - _width(printable(label))) for label in labels}
    ranked = [f"{'closest' if rank == 1 else f'#{rank}':<{width}}  prob." for rank in range(1, top + 1)]
    print("  ".join([f"{'label':<{width}}", "score ", *ranked, "path"]))

    def write(path: str, outcome: Verdict | ImageError) -> None:
        if isinstance(outcome, ImageError):
            print(printable(f"openset: {path}: {outcome}"), file=sys.stderr)
            return
        classes = "".join([f"{padded[entry.label]}  {entry.probability:.3f}  " for entry in outcome.classes])
        sys.stdout.write(f"{padded[outcome.label]}  {outcome.score:.4f}  {classes}{printable(path)}\n")

    return write


def _width(text: str) -> int:
    return sum(0 if combining(letter) else 2 if east_asian_width(letter) in "WF" else 1 for letter in text)
