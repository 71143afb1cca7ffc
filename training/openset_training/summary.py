"""What `train` learned, and how well."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.special import betaincinv

from openset.arrays import Integers
from openset.model.manifest import Manifest
from openset.model.refit_data import Role, Rows
from openset.text import printable, some
from openset_training.calibration.estimate import Caught
from openset_training.calibration.fitting import FittedHeads
from openset_training.config.classifier import ClassifierRecipe
from openset_training.config.recipes import Recipe
from openset_training.data.splits import ENOUGH_CALIBRATION_IMAGES
from openset_training.judgement import MORE_IMAGES, Finding, Judgement, judge, judge_accuracy

_FEW_IMAGES = 5
_WEAK_REJECTION = 0.5
_INDENT = " " * 13
_IN_SAMPLE = Finding(
    "weak",
    "The threshold is set on images that your classifier may have been trained on. If so, it rejects too many.",
    f"Put {ENOUGH_CALIBRATION_IMAGES} or more images that it never saw in val/, or give them to `openset calibrate`. "
    "If it has seen none of these images, nothing is amiss.",
)


@dataclass(frozen=True)
class Summary:
    folder: Path
    manifest: Manifest = field(repr=False)
    recipe: Recipe | ClassifierRecipe
    rows: Rows = field(repr=False)
    fitted: FittedHeads = field(repr=False)
    estimated_caught: Caught | None
    skipped: int
    seconds: float

    @property
    def judgement(self) -> Judgement:
        return judge(self._findings(), self.manifest.training)

    def __str__(self) -> str:
        manifest, counts, judgement = self.manifest, self._counts, self.judgement
        foreign = int((self.rows.roles == Role.FOREIGN).sum())
        accuracy = np.mean(self.fitted.truth == self.fitted.closest)
        held_out = f"{len(self.fitted.truth)} {self._scored_images}"
        lines = [
            f"Trained {manifest.name} (version {manifest.version()}) in {self.seconds:.0f} s.",
            f"  Classes    {len(counts)}: {some(list(manifest.classes))}",
            f"  Images     {counts.sum()}"
            + (f", {counts.min()} to {counts.max()} a class" if len(counts) > 1 else "")
            + (f"; {foreign} foreign examples" if foreign else "")
            + (f"; {self.skipped} left out, as noted above" if self.skipped else ""),
            f"  Network    {self._network()}",
            f"  Rejectors  {self._rejectors()}",
            *[f"  Accuracy   {accuracy:.1%} on {held_out}, before rejection"] * (len(counts) > 1),
            f"  Threshold  {manifest.threshold:g}: {self._promise()}",
            f"{_INDENT}Traffic unlike these images loses more; `openset calibrate` on some of it mends that.",
            *self._foreign(),
            *str(judgement).splitlines(),
        ]
        if judgement.grade != "not working":
            lines += ["Serve it with:", f"  openset serve {shlex.quote(str(self.folder))}"]
        return "\n".join(map(printable, lines))

    @property
    def _counts(self) -> Integers:
        return np.bincount(self.rows.labels[self.rows.roles == Role.FIT])

    @property
    def _maybe_in_sample(self) -> bool:
        return isinstance(self.recipe, ClassifierRecipe) and not self.rows.tuned_on.any()

    @property
    def _scored_images(self) -> str:
        return "images" if self._maybe_in_sample else "held-out images"

    def _findings(self) -> Iterator[Finding]:
        classes, truth = self.manifest.classes, self.fitted.truth
        yield from judge_accuracy(classes, truth, self.fitted.closest, self._scored_images)
        if len(classes) == 1:
            yield Finding("ready", f"Its threshold rests on {len(truth)} images, each scored as if it were new.")
        if self._maybe_in_sample:
            yield _IN_SAMPLE
        if len(truth) < ENOUGH_CALIBRATION_IMAGES:
            yield Finding("weak", f"Only {len(truth)} images could be held out, which is too few to tell.", MORE_IMAGES)
        if few := [name for name, count in zip(classes, self._counts, strict=True) if count < _FEW_IMAGES]:
            yield Finding(
                "weak", f"With under {_FEW_IMAGES} images, these are rejected more often: {some(few)}.", MORE_IMAGES
            )
        if (caught := self.estimated_caught) and caught.distinct < _WEAK_REJECTION and self.manifest.threshold:
            yield Finding("weak", "It accepts most foreign images, even those as distinct as your classes are.")

    def _foreign(self) -> Iterator[str]:
        if caught := self.estimated_caught:
            yield f"  Foreign    at most about {caught.distinct:.0%} caught, of things as distinct as your classes are;"
            yield f"{_INDENT}about {caught.similar:.0%}, or fewer, of things that look much like one of them."
            yield f"{_INDENT}Unrelated images are caught most often. `openset evaluate` measures it on real ones."
        elif self.manifest.patch_grid or len(self.manifest.classes) == 1:
            yield "  Foreign    these images cannot tell how many are caught; `openset evaluate` measures it."
        else:
            yield "  Foreign    too few images for an estimate; `openset evaluate` measures it on real ones."

    def _promise(self) -> str:
        threshold, calibration = self.manifest.threshold, self.manifest.calibration
        if caveat := calibration.caveat(threshold):
            return caveat
        promise = f"rejects about {threshold:.1%} of known images; set on {calibration.size} images"
        if threshold in (0, 1):
            return promise
        # The share of a population below the kth lowest of n samples is Beta(k, n + 1 - k).
        rank = threshold * (calibration.size + 1)
        low, high = betaincinv(rank, calibration.size + 1 - rank, (0.05, 0.95))
        return f"{promise}, so by chance {low:.1%} to {high:.1%}"

    def _network(self) -> str:
        recipe = self.recipe
        if isinstance(recipe, ClassifierRecipe):
            width, height = self.manifest.preprocessing.sides
            return f"your {self.manifest.training['classifier']} at {width} × {height} px, with {recipe.as_options()}"
        size = f"{recipe.size}x{recipe.height}" if recipe.height else recipe.size
        text = f"{recipe.backbone} at {size} px, {'int8' if self.manifest.training['int8'] else 'float32'}"
        return f"{text}, fine-tuned at strength {recipe.strength:g}" if recipe.pretrained and recipe.epochs else text

    def _rejectors(self) -> str:
        heads = self.fitted.heads
        variant = "".join(f", {name} {value}" for name, value in heads.settings.field.variant().items())
        text = f"{len(heads.field.points)} control points{variant}"
        if not (heads.patch_rejector and (grid := self.manifest.patch_grid)):
            return text
        points = sum(len(each.vectors) for each in heads.patch_rejector.points.of_classes)
        return f"{text} for whole images, and {points} for their {grid[0]}x{grid[1]} patches"
