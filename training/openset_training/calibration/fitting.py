"""Refit data to fitted, calibrated heads. Training and every later refit end here."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from openset.arrays import FOREIGN_LABEL, Floats, Integers, Mask
from openset.errors import DataError
from openset.model.calibration import Calibration
from openset.model.refit_data import RefitData, Role, Rows
from openset_training.apah.field import Field
from openset_training.apah.fitting import fit_field
from openset_training.calibration.cross_validation import Outputs, cross_validate
from openset_training.calibration.gains import class_gains
from openset_training.calibration.patch_fitting import fit_patch_rejector
from openset_training.calibration.threads import on_half_the_cores
from openset_training.calibration.traffic import ScoredTraffic, tightened
from openset_training.config.heads import HeadSettings
from openset_training.data.copies import copies_in
from openset_training.data.splits import ENOUGH_CALIBRATION_IMAGES
from openset_training.data.whitening import whiten
from openset_training.heads.classifier_logits import class_logits
from openset_training.heads.dics_layers import fit_open_set_layer, fit_projection
from openset_training.heads.heads import Heads
from openset_training.networks.layer import Layer

_TOO_FEW = "No class has two different images, so none can be held out to set the threshold. Add more images."


class FittedHeads(NamedTuple):
    heads: Heads
    calibration: Calibration
    truth: Integers
    """The classes of the known images that neither the network nor the heads that scored them were trained on."""
    closest: Integers
    """The classes that those images were given."""
    traffic: ScoredTraffic | None
    """The sample of traffic, if it set the threshold."""


@on_half_the_cores()
def fit_heads(
    data: RefitData, class_count: int, settings: HeadSettings, earlier: Calibration | None = None
) -> FittedHeads:
    """`earlier` stays if the network was trained on all images of its first classes, and too few others are given."""
    if settings.follows_density:
        settings = settings.smoothed_to_size(data.rows.labels[data.rows.roles == Role.FIT])
    rows, given = data.rows[data.rows.fitted], data.rows[~data.rows.fitted]
    heads, outputs = _fit(data, class_count, settings)
    raw_scores, closest = outputs.raw_scores(settings), outputs.closest(settings)
    if settings.rejector == "dics":
        raw_scores, closest = _answers(heads, rows)
    if rows.patches is not None:
        rejector, raw_scores = fit_patch_rejector(rows, class_count, settings, raw_scores, closest)
        heads = replace(heads, patch_rejector=rejector)
    # Images that were taught to a trained class were picked for being hard, and would make the threshold lenient.
    held_out = np.isfinite(raw_scores) & outputs.scored & ~rows.tuned_on & (rows.whitened_on | rows.added)
    given_scores, given_closest = _answers(heads, given)
    traffic = _scored_traffic(data, heads, raw_scores)
    traffic = traffic if traffic and traffic.sets_threshold else None
    if traffic:
        calibration = traffic.calibration()
    elif (held_out & ~rows.added).any() or len(given) >= min(earlier.size if earlier else 1, ENOUGH_CALIBRATION_IMAGES):
        calibration = Calibration.fit([*given_scores, *_calibrating(raw_scores, rows, held_out, given)])
    elif earlier:
        calibration = earlier
    else:
        raise DataError(_TOO_FEW)
    if data.unlabelled is not None:
        fitted_on = copies_in(rows.embeddings, data.unlabelled) >= 0
        calibration = tightened(calibration, heads(data.unlabelled, data.unlabelled_patches).raw_score, fitted_on)
    truth = np.concatenate([rows.labels[held_out], given.labels])
    return FittedHeads(heads, calibration, truth, np.concatenate([closest[held_out], given_closest]), traffic)


def _fit(data: RefitData, class_count: int, settings: HeadSettings) -> tuple[Heads, Outputs]:
    """The heads, and out-of-sample outputs for their own images."""
    rows = data.rows[data.rows.fitted]
    vectors, rng = whiten(rows.embeddings, data.whitening), np.random.default_rng(settings.seed)
    groups = rows.groups
    if data.traffic is not None:
        # Unlabelled traffic is scored with its taught near-duplicates in the field, so the labelled must be too.
        groups = np.where(rows.added, groups, groups.max() + 1 + np.arange(len(rows)))
    field = fit_field(vectors, rows.labels, class_count, settings.field, rng, np.where(rows.taught, groups, -1))
    outputs = _out_of_sample(rows, field, settings)
    gains = class_gains(outputs.potentials, rows)
    field = replace(field, psi=field.psi * gains.repeat(field.fields_per_class), left_out=None)
    if settings.rejector == "dics":
        open_set = Layer(data.trained_weight, data.trained_bias)
    else:
        top = fit_open_set_layer(outputs.projections[outputs.scored], rows.labels[outputs.scored], settings.rho)
        open_set = Layer(fit_projection(vectors, rows.labels, class_count) @ top.weight, top.bias)
    outputs = outputs._replace(potentials=gains * outputs.potentials)
    if settings.classifier:
        logits = class_logits(rows.embeddings, outputs.potentials, settings.classifier)
        outputs.projections[outputs.scored] = logits[outputs.scored]
    return Heads(settings, data.whitening, field, open_set), outputs


def _out_of_sample(rows: Rows, field: Field, settings: HeadSettings) -> Outputs:
    unseen, foreign = ~rows.tuned_on, rows.labels == FOREIGN_LABEL
    # DICS's layer needs a look at every class, even one with no held-out image, and at a like share of foreign ones.
    unrepresented = ~np.isin(rows.labels, rows.labels[unseen & (rows.whitened_on | rows.added)])
    scored = unseen | np.where(foreign, rows.folds == 0, unrepresented)
    # A field for each fold is the slow part. The final fit has scored the taught images, if its variant can.
    exact = rows.taught & (field.left_out is not None)
    with_field = unseen | (rows.whitened_on & (rows.added.any() or settings.field.approach == "C"))
    outputs = cross_validate(rows, field.class_count, settings, scored, with_field & ~exact)
    if not (outputs.scored & ~foreign).any():
        raise DataError(_TOO_FEW)
    if field.left_out is not None:
        outputs.potentials[exact] = field.left_out
    return outputs


def _scored_traffic(data: RefitData, heads: Heads, out_of_sample: Floats) -> ScoredTraffic | None:
    if data.traffic is None or data.traffic_weights is None:
        return None
    rows = data.rows[data.rows.fitted]
    taught = np.flatnonzero(rows.taught & np.isfinite(out_of_sample))
    copies = copies_in(rows.embeddings[taught], data.traffic)
    served = heads(data.traffic, data.traffic_patches).raw_score
    labelled, known, raw_scores = copies >= 0, copies >= 0, served.copy()
    raw_scores[labelled] = out_of_sample[taught[copies[labelled]]]
    known[labelled] = rows.labels[taught[copies[labelled]]] != FOREIGN_LABEL
    return ScoredTraffic(raw_scores, served, data.traffic_weights, labelled, known)


def _answers(heads: Heads, rows: Rows) -> tuple[Floats, Integers]:
    readout = heads(rows.embeddings, rows.patches)
    return readout.raw_score, readout.probabilities[:, 1:].argmax(1)


def _calibrating(raw_scores: Floats, rows: Rows, held_out: Mask, given: Rows) -> Floats:
    """The scores of held-out images that set the threshold beside the `given` ones."""
    trained = held_out & ~rows.added
    if (given.roles == Role.CALIBRATION).sum() >= ENOUGH_CALIBRATION_IMAGES:
        trained[:] = False
    # An added class is held out whole. It gets the say that as many images of a trained class have, and no more.
    added = np.sort(raw_scores[held_out & rows.added & ~np.isin(rows.labels, given.labels)])
    stride = max(round(rows.whitened_on.sum() / (trained.sum() + len(given))), 1)
    return np.concatenate([raw_scores[trained], added[stride // 2 :: stride]])
