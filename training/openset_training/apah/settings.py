"""Which of the paper's variants to build, and how closely to fit it."""

from typing import Literal, Self

from pydantic import Field as Setting
from pydantic import model_validator

from openset.errors import DataError
from openset.schema import Record

Potential = Literal["exponential", "inverse"]

MAX_PAIRED_CLASSES = 50


class FieldSettings(Record):
    sharpness: float = Setting(default=3.0, gt=0, description="μ, times the mean squared distance between images.")
    rival_weight: float = Setting(default=0.0, gt=-1, description="Minus a field's target on other classes' images.")
    smoothness: float = Setting(default=0.02, gt=0)
    max_points: int = Setting(default=4096, ge=2, description="The cap on control points, over all classes.")
    potential: Potential = Setting(default="exponential", description="Eq. 5 or Eq. 6.")
    mechanism: Literal[1, 2] = Setting(default=1, description="Binary classifiers (Eq. 7), or one multiclass (Eq. 4).")
    contra: Literal["all", "class"] = Setting(
        default="all", description="What a binary classifier sets a class against."
    )
    energy: Literal["supervised", "unsupervised"] = "supervised"
    approach: Literal["A", "B", "C"] = Setting(
        default="A", description="Reject first, classify first, or both at once."
    )
    rule: Literal["ambient", "sign"] = Setting(default="ambient", description="A calibrated level, or zero.")

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.mechanism == 2 and self.contra == "class":
            raise ValueError("class-contra-class pairs binary classifiers, and mechanism 2 has none")
        if self.mechanism == 2 and self.rule == "sign":
            raise ValueError("the sign rule needs mechanism 1: the multiclass classifier has no sign to reject by")
        if self.mechanism == 1 and self.energy == "unsupervised":
            raise ValueError("the unsupervised energy cannot set one class against another, so it needs mechanism 2")
        if self.rival_weight and not self.weighs_rivals:
            raise ValueError("a rival weight has no effect under the sign rule or the unsupervised energy")
        return self

    @property
    def weighs_rivals(self) -> bool:
        return self.rule == "ambient" and self.energy == "supervised"

    def check_class_count(self, class_count: int) -> None:
        if self.contra == "class" and class_count > MAX_PAIRED_CLASSES:
            raise DataError(
                f"Class-contra-class needs {class_count * (class_count - 1):,} fields for {class_count} classes, and "
                f"takes at most {MAX_PAIRED_CLASSES} classes. Use class-contra-all."
            )

    def variant(self) -> dict[str, object]:
        """The choices between the paper's variants that are not the default ones."""
        chosen = self.model_dump(exclude_defaults=True)
        return {name: value for name, value in chosen.items() if name in VARIANT_CHOICES}


VARIANT_CHOICES = ("potential", "mechanism", "contra", "energy", "approach", "rule")
