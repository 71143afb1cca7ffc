"""Adaptive potential active hypercontours (Szczepaniak 2019)."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from openset_training.apah.estimator import APAHClassifier

__all__ = ["APAHClassifier"]


def __getattr__(name: str) -> object:
    # Lazy, so that fitting a model's heads does not load scikit-learn.
    if name == "APAHClassifier":
        from openset_training.apah.estimator import APAHClassifier

        return APAHClassifier
    raise AttributeError(f"module 'openset_training.apah' has no attribute {name!r}")
