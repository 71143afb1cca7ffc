"""One sitting of labelling: rounds of chosen images, each followed by a refit, until the user publishes."""

from collections import deque
from pathlib import Path
from typing import NamedTuple

import numpy as np

from openset.arrays import Floats, Integers, Patches
from openset.errors import DataError, ModelError
from openset.images import decode_image
from openset.model.manifest import FOREIGN, Manifest
from openset.model.verdict import Verdict
from openset_training.console import Console
from openset_training.data.copies import copies_in
from openset_training.data.embedded import answer
from openset_training.data.layout import class_folders, is_part
from openset_training.refit.labels import Labels, checked_name
from openset_training.refit.revision import Revision, revising
from openset_training.refit.teaching import (
    Refit,
    contents_of,
    embed_labels,
    is_fair_sample,
    publish_refit,
    refit_with,
)
from openset_training.review.label_folder import remove_label, save_label
from openset_training.review.traffic import Traffic

ROUND = 20
_QUIET = Console(quiet=True)


class Label(NamedTuple):
    name: str
    copy: Path
    patches: Patches | None
    """All of them, where the traffic has only a few."""


class Guesses(NamedTuple):
    """Of the latest fit, for each image of the traffic."""

    closest: list[str]
    scores: Floats


class Step(NamedTuple):
    """What `undo` takes back."""

    rows: list[int]
    queue: list[int]
    asked: int


class Session:
    """Not safe to share between threads."""

    def __init__(self, model: Path, traffic: Path, folder: Path, count: int, console: Console) -> None:
        self.model, self.folder = model, folder
        self._revision = Revision(model, model, None, False)
        contents_of(self._revision)  # Fails now for a model that cannot be taught.
        recognizer = self._revision.recognizer
        self.traffic = Traffic.read(traffic, recognizer, console)
        saved_before = class_folders(folder) if folder.exists() else {}
        files = {path: name for name, paths in saved_before.items() for path in paths}
        self.fair = is_fair_sample(self.traffic.paths)
        self._earlier: Labels | None = None
        self._in_folder = np.zeros(len(self.traffic.paths), bool)
        if files:
            saved, rows = embed_labels(recognizer, files, console), self._revision.data.rows
            self._in_folder = copies_in(saved.embeddings, self.traffic.embeddings) >= 0
            # Where the model has a label too, its own may be a later correction.
            unpublished = np.flatnonzero(copies_in(rows.embeddings[rows.fitted], saved.embeddings) < 0)
            self._earlier = saved.only(unpublished) if len(unpublished) else None
        self.labels: dict[int, Label] = {}
        self.goal, self.asked = count, 0
        self.queue: deque[int] = deque()
        self.published: Manifest | None = None
        self._skipped: set[int] = set()
        self._steps: list[Step] = []
        self._refit: Refit | None = None
        answers = answer(recognizer, self.traffic.embeddings, self.traffic.patches)
        self.guesses = Guesses([self.manifest.classes[label] for label in answers.closest], answers.scores)
        self._next_round()

    @property
    def manifest(self) -> Manifest:
        return self._revision.manifest

    @property
    def classes(self) -> list[str]:
        given = [*(self._earlier.classes if self._earlier else ()), *(label.name for label in self.labels.values())]
        return [name for name in dict.fromkeys([*self.manifest.classes, *given]) if name != FOREIGN]

    @property
    def can_undo(self) -> bool:
        return bool(self._steps)

    @property
    def has_labels(self) -> bool:
        return bool(self.labels or self._earlier)

    @property
    def earlier_labels(self) -> int:
        """How many were in the folder at the start, and not in the model."""
        return len(self._earlier.names) if self._earlier else 0

    def located(self, path: Path) -> Verdict | None:
        """Where the published model finds an image most foreign, if it scores patches. Any thread may ask."""
        return self._revision.recognizer.predict(path, map=True) if self.manifest.patch_grid else None

    def unlabelled(self) -> Integers:
        labelled = self._in_folder | self.traffic.known_to(self._revision.data)
        return np.setdiff1d(np.flatnonzero(~labelled), list(self.labels))

    def label(self, rows: list[int], given: str) -> None:
        """Each label is on disk before this returns. An image that the service has since deleted is passed over."""
        name = checked_name(given, self.classes)
        if is_part(name) and name not in self.manifest.classes:
            raise DataError(f"{name!r} cannot name a class, as a folder of that name is a part of a data set.")
        saved: list[int] = []
        step = Step(saved, list(self.queue), self.asked)
        try:
            for row in rows:
                if row not in self.labels and self.traffic.paths[row].exists():
                    patches = self._patches(self.traffic.paths[row])
                    self.labels[row] = Label(name, save_label(self.folder, self.traffic.paths[row], name), patches)
                    saved.append(row)
        finally:
            if saved:
                self._steps.append(step)
                self._refit = self.published = None
        self.asked += len(set(self.queue) & set(saved))
        self._leave_queue(rows)

    def skip(self, row: int) -> None:
        self._steps.append(Step([row], list(self.queue), self.asked))
        self._skipped.add(row)
        self._leave_queue([row])

    def undo(self) -> None:
        if not self._steps:
            return
        step = self._steps.pop()
        for row in step.rows:
            self._skipped.discard(row)
            if row in self.labels:
                remove_label(self.labels.pop(row).copy)
                self._refit = None
        self.queue, self.asked = deque(step.queue), step.asked

    def extend(self) -> None:
        self.goal = max(self.goal, self.asked + ROUND)
        if not self.queue:
            self._next_round()

    def refit(self) -> Refit:
        """The model as it would be with the labels so far."""
        if self._refit is None:
            contents, sample = contents_of(self._revision), self.traffic.embeddings if self.fair else None
            self._refit = refit = refit_with(
                self._revision, contents, self._all(), sample, _QUIET, self.traffic.patches
            )
            readout, classes = refit.fitted.heads(self.traffic.embeddings, self.traffic.patches), refit.contents.classes
            scores = refit.fitted.calibration.p_values_of(readout.raw_score)
            self.guesses = Guesses([classes[label] for label in readout.probabilities[:, 1:].argmax(1)], scores)
        return self._refit

    def publish(self) -> None:
        if not self.has_labels:
            raise DataError("There is no label to publish yet.")
        with revising(self.model, None, False) as revision:
            if revision.manifest.files.network != self.manifest.files.network:
                raise ModelError(
                    f"The model has been trained anew since this review began. Your labels are safe in {self.folder}; "
                    "start the review again."
                )
            # Whatever else was changed in the meantime stays.
            if revision.manifest != self.manifest:
                self._revision, self._refit = revision, None
            self.published = publish_refit(revision, self.refit())
        self._revision = Revision(self.model, self.model, None, False)
        self._steps.clear()

    def _patches(self, path: Path) -> Patches | None:
        if not self.manifest.patch_grid:
            return None
        return self._revision.recognizer.features([decode_image(path, self.manifest.preprocessing)])[0].patches

    def _all(self) -> Labels | None:
        rows = list(self.labels)
        names = [label.copy.relative_to(self.folder).as_posix() for label in self.labels.values()]
        embeddings, classes = self.traffic.embeddings[rows], [label.name for label in self.labels.values()]
        patches = [label.patches for label in self.labels.values() if label.patches is not None]
        if earlier := self._earlier:
            embeddings, classes = np.concatenate([earlier.embeddings, embeddings]), earlier.classes + classes
            names, patches = earlier.names + names, patches if earlier.patches is None else [*earlier.patches, *patches]
        return Labels(embeddings, classes, names, np.array(patches) if patches else None) if names else None

    def _leave_queue(self, rows: list[int]) -> None:
        self.queue = deque(row for row in self.queue if row not in rows)
        if not self.queue:
            self._next_round()

    def _next_round(self) -> None:
        if self.asked < self.goal:
            data = self.refit().contents.data if self.has_labels else self._revision.data
            passed_over = self._in_folder.copy()
            passed_over[[*self._skipped, *self.labels]] = True
            count, settings = min(ROUND, self.goal - self.asked), self._revision.settings
            chosen = self.traffic.worth_labelling(data, settings, self.guesses.scores, count, passed_over)
            self.queue = deque(chosen.tolist())
