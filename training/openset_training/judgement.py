"""Whether a model is any good, in plain words: what `train` and `evaluate` end with."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from pydantic import JsonValue

from openset.arrays import Integers
from openset.text import printable, some
from openset_training.config.recipes import PRESETS, SMALL_CNN

Grade = Literal["ready", "weak", "not working"]

MORE_IMAGES = "Add more images of each class, as varied as the real ones, and check their labels."

_GRADES: tuple[Grade, ...] = ("ready", "weak", "not working")
# Below the first a measure is weak, and below the second it is not working. Guessing is 0, and no mistake is 1.
_ACCURACY_MARKS = (0.85, 0.5)
_AUROC_MARKS = (0.7, 0.4)
_WEAK_CLASS = 0.6
_FEW_IMAGES_OF_A_CLASS = 5


class Finding(NamedTuple):
    grade: Grade
    reason: str
    remedy: str | None = None
    """None where the remedy is a better model."""


@dataclass(frozen=True)
class Judgement:
    grade: Grade
    reasons: list[str]
    advice: list[str]

    def __str__(self) -> str:
        lines = [f"Judgement: {self.grade}.", *(f"  {reason}" for reason in self.reasons)]
        lines += ["What to try:", *(f"  - {step}" for step in self.advice)] if self.advice else []
        return "\n".join(map(printable, lines))


def judge(findings: Iterable[Finding], training: Mapping[str, JsonValue]) -> Judgement:
    """The worst finding is the grade. `training` is the manifest's, and tells which stronger recipes are left."""
    ranked = sorted(findings, key=lambda finding: -_GRADES.index(finding.grade))
    faults = [finding for finding in ranked if finding.grade != "ready"]
    advice = [step for fault in faults for step in ([fault.remedy] if fault.remedy else _better_model(training))]
    return Judgement(ranked[0].grade, [finding.reason for finding in ranked], list(dict.fromkeys(advice)))


def judge_accuracy(classes: Sequence[str], truth: Integers, closest: Integers, images: str) -> Iterator[Finding]:
    """By the mean over the classes, so that one large class cannot hide the others."""
    if len(classes) == 1:
        return
    present, counts = np.unique(truth, return_counts=True)
    right = np.bincount(truth, closest == truth)[present] / counts
    mean = float(right.mean())
    reason = f"It names the right class for {mean:.0%} of the {images}, as the mean of the classes."
    yield Finding(_grade(mean, 1 / len(classes), _ACCURACY_MARKS), reason)
    poor = [row for row in right.argsort() if right[row] < _WEAK_CLASS and counts[row] >= _FEW_IMAGES_OF_A_CLASS]
    if poor:
        names = [f"{classes[int(present[row])]} ({right[row]:.0%} right)" for row in poor]
        yield Finding("weak", f"It often mistakes these classes for others: {some(names)}.")


def judge_auroc(auroc: float) -> Finding:
    reason = f"A known image scores above a foreign one {auroc:.0%} of the time; guessing gets 50%."
    return Finding(_grade(auroc, 0.5, _AUROC_MARKS), reason)


def _grade(value: float, guessing: float, marks: tuple[float, float]) -> Grade:
    skill = (value - guessing) / (1 - guessing)
    return _GRADES[sum(skill < mark for mark in marks)]


def _better_model(training: Mapping[str, JsonValue]) -> Iterator[str]:
    if training.get("patch_depth"):
        yield "Add more good images, as varied as the real ones, and check that none of them is damaged."
        yield "Put some damaged parts in foreign/, or `openset teach` them."
        yield "Crop the images to the part, or train with a larger --size, if the defects are only a few pixels wide."
        return
    yield MORE_IMAGES
    yield "Crop the images to the part that decides the class, if that is a small part of them."
    if "classifier" in training:
        yield "Train without --classifier, so that a network of ours is fine-tuned on the images."
        return
    if training.get("backbone") == SMALL_CNN:
        yield "Train with --preset balanced, which starts from a pretrained network."
        return
    if training.get("backbone") != PRESETS["accurate"].backbone:
        yield "Train with --preset accurate, which has a larger network."
    if isinstance(size := training.get("size"), int):
        yield f"Train with --size {2 * size}, if the classes differ in detail that is lost at {size} px."
