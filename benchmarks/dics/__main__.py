"""python -m benchmarks.dics: run what the results file still lacks, then write docs/dics.md's tables and figures."""

import argparse
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.dics.runs import every_run, read_results, run_missing
from benchmarks.photo_suite import RESULTS

_REPORTED = RESULTS / "dics.json"
_SETS = {
    "mnist": "train/ and test/ of class folders",
    "cifar10": "the same",
    "svhn": "the same",
    "cifar100": "class folders, for the openness study",
    "tiny_imagenet": "the same",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dics", description=__doc__)
    for name, layout in _SETS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", metavar="DIR", type=Path, help=layout)
    parser.add_argument("--only", metavar="PATTERN", nargs="+", default=["*"], help="such as scratch/cifar10/1")
    parser.add_argument("--results", metavar="FILE", type=Path, default=_REPORTED, help="another leaves the docs alone")
    parser.add_argument("--jobs", metavar="N", type=int, default=1, help="runs at once; about 12 keep a GPU busy")
    parser.add_argument("--epochs", metavar="N", type=int, help="a smaller budget; use it with --results")
    arguments = parser.parse_args()
    if arguments.epochs and arguments.results == _REPORTED:
        parser.error("--epochs needs --results: the docs report the preset as it is.")

    folders = {name: folder.resolve() for name in _SETS if (folder := getattr(arguments, name))}
    runs = every_run(folders, **({"epochs": arguments.epochs} if arguments.epochs else {}))
    chosen = {name: run for name, run in runs if any(fnmatch(name, pattern) for pattern in arguments.only)}
    run_missing(chosen, arguments.results, arguments.jobs)
    if arguments.results == _REPORTED:
        from benchmarks.dics.report import write_report

        write_report(read_results(_REPORTED))


if __name__ == "__main__":
    main()
