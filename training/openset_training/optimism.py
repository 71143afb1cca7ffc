"""Removing the favour that a network shows to the images it was trained on.

Scores on the pretrained network tell how hard each image is. Where a fold was kept from the network, comparing kept and
trained-on images of equal hardness measures the favour far more exactly than comparing their means would. Where none
was, an image is credited with what tuning typically gives to new images, within the largest favour that was seen.
"""

from collections.abc import Collection

import numpy as np

from openset_training.arrays import Floats, Mask
from openset_training.recipes import Recipe
from openset_training.refit_data import Role, Rows

ENOUGH_KEPT_IMAGES = 1000
# A slope or a spread from fewer kept images than this is mostly noise, so it leans on that of the others.
_PRIOR_IMAGES = 30
_MAX_WIDENING = 3
_CREDITED_GAIN = 0.35
"""In raw score, so about 1.4 times the potential."""
_LARGEST_FAVOUR = 0.4
"""A gain beyond this is real. Foreign images rise with it, and would all pass a threshold that stayed behind."""
# A fold of fewer images measures the favour no better than the cap guesses it, and the fine-tune would miss them.
_ENOUGH_TO_SPARE_A_FOLD = 1500


def suits_the_cap(rows: Rows, recipe: Recipe, given: Collection[str]) -> bool:
    """The cap was measured for the default score, and for a preset's own strength of tuning."""
    default_score = recipe.heads.rejector == "apah" and not recipe.heads.field.variant()
    default_tuning = recipe.pretrained and {"epochs", "learning_rate", "anchor_weight"}.isdisjoint(given)
    return default_score and default_tuning and int((rows.roles == Role.FIT).sum()) < _ENOUGH_TO_SPARE_A_FOLD


def correctable(rows: Rows) -> Mask:
    """The images whose scores can calibrate: all but those trained on, where these cannot or need not be corrected."""
    kept = ~rows.tuned_on & np.isfinite(rows.score_before_tuning)
    if kept.sum() < ENOUGH_KEPT_IMAGES:
        return ~rows.tuned_on | np.isfinite(rows.score_before_tuning)
    return ~rows.tuned_on


def without_optimism(raw_scores: Floats, rows: Rows) -> Floats:
    """`raw_scores`, with those of trained-on images moved to where they would be had the network not seen them."""
    before = rows.score_before_tuning
    paired = np.isfinite(before) & np.isfinite(raw_scores)
    seen, kept = paired & rows.tuned_on, paired & ~rows.tuned_on
    corrected = raw_scores.copy()
    if not seen.any() or not kept.any():
        corrected[seen] = _capped(raw_scores[seen], before[seen])
        return corrected
    trust = kept.sum() / (kept.sum() + _PRIOR_IMAGES)
    seen_slope = _slope(before[seen], raw_scores[seen])
    kept_slope = trust * _slope(before[kept], raw_scores[kept]) + (1 - trust) * seen_slope

    def line(side: Mask, slope: float) -> Floats:
        values: Floats = raw_scores[side].mean() + slope * (before - before[side].mean())
        return values

    kept_line = line(kept, kept_slope)
    scatter = (raw_scores - line(seen, seen_slope))[seen]
    # Training also draws its images together, and a threshold lies in the tail that this takes away.
    widening = np.clip((raw_scores - kept_line)[kept].std() / (scatter.std() + 1e-9), 1, _MAX_WIDENING)
    corrected[seen] = kept_line[seen] + (1 + trust * (widening - 1)) * scatter
    return corrected


def _capped(after: Floats, before: Floats) -> Floats:
    capped = np.minimum(after, before + _CREDITED_GAIN)
    # Rank by rank, because the largest favour is a set's: one odd image that was learned by heart gains far more.
    bounded: Floats = np.maximum(capped, np.sort(after)[capped.argsort().argsort()] - _LARGEST_FAVOUR)
    return bounded


def _slope(x: Floats, y: Floats) -> float:
    return float(((x - x.mean()) * (y - y.mean())).mean() / (x.var() + 1e-9))
