"""Tuning a pretrained feature extractor and both DICS layers together.

The network is also held to its anchor: its own frozen embedding of the whole image, at a larger size. That
keeps what it knows of things outside the training set, and teaches a small input to see what the large one does.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from openset.errors import OpensetError
from openset_training.arrays import Floats, Integers, class_means
from openset_training.augmentation import random_crops, random_mirrors
from openset_training.compute import best_device, half_precision, resized
from openset_training.console import Console
from openset_training.dics import CosineLayer, Dics
from openset_training.dics_refit import Layer
from openset_training.networks.embedder import Embedder, TransformerBody
from openset_training.pixel_store import PixelStore
from openset_training.recipes import Recipe

_LAYER_LEARNING_RATE = 2e-3
# A few dozen images make an epoch of one or two steps, which is too few to learn from.
_MIN_STEPS_AN_EPOCH = 6


class Lesson(NamedTuple):
    """The images to train on."""

    pixels: PixelStore
    rows: Integers
    labels: Integers
    class_count: int
    embeddings: Floats | None
    """By the pretrained network, to start the layers from."""
    anchors: Floats | None


def tune(embedder: Embedder, lesson: Lesson, recipe: Recipe, console: Console) -> Layer:
    """Train `embedder` in place, and return the open-set layer that was trained with it."""
    device = best_device()
    dics = _start_dics(lesson, recipe).to(device)
    if recipe.epochs:
        # Batch norm keeps a pretrained network's statistics: a small batch of few classes would overwrite them.
        embedder.to(device).eval()
        _run_epochs(embedder, dics, lesson, recipe, console)
    embedder.cpu().eval()
    return open_set_layer(dics)


def open_set_layer(dics: Dics) -> Layer:
    layer = dics.cpu().open_set
    assert isinstance(layer, CosineLayer)
    return Layer(layer.weight.detach().numpy().T, layer.bias.detach().numpy())


def _start_dics(lesson: Lesson, recipe: Recipe) -> Dics:
    assert lesson.embeddings is not None
    means = torch.from_numpy(class_means(lesson.embeddings, lesson.labels, lesson.class_count))
    open_set = CosineLayer(torch.cat([means.mean(0, keepdim=True), means]), recipe.logit_scale)
    closed_set, heads = CosineLayer(means, recipe.logit_scale), recipe.heads
    dics = Dics(open_set, closed_set, torch.from_numpy(lesson.labels), heads.rho, heads.closed_set_weight)
    dics.score(torch.from_numpy(lesson.embeddings), torch.arange(len(lesson.labels)))
    return dics


def _run_epochs(embedder: Embedder, dics: Dics, lesson: Lesson, recipe: Recipe, console: Console) -> None:
    device, count = best_device(), len(lesson.rows)
    batches_an_epoch = math.ceil(count / recipe.batch_size)
    steps = recipe.epochs * math.ceil(_MIN_STEPS_AN_EPOCH / batches_an_epoch) * batches_an_epoch
    weights = _tuned_parameters(embedder, recipe.tuned_blocks)
    groups = [{"params": weights}, {"params": list(dics.parameters())}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [recipe.learning_rate, _LAYER_LEARNING_RATE], steps + 1, pct_start=0.15, cycle_momentum=False
    )
    batches: list[Integers] = []
    for _ in console.progress(range(steps), "Training"):
        if not batches:
            dics.split()
            batches = np.array_split(torch.randperm(count).numpy(), batches_an_epoch)
        batch = batches.pop()
        views = random_crops(torch.from_numpy(lesson.pixels.read(lesson.rows[batch])).to(device))
        views = resized(random_mirrors(views) if recipe.mirrored else views, embedder.size)
        with half_precision(device):
            embeddings = embedder(views)
        loss = dics.loss(embeddings, torch.from_numpy(batch).to(device))
        if lesson.anchors is not None and recipe.anchor_weight:
            anchors = torch.from_numpy(lesson.anchors[batch]).to(device)
            loss = loss + recipe.anchor_weight * (1 - (embeddings * anchors).sum(1).mean())
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()
        schedule.step()
    optimiser.zero_grad()
    if not loss.isfinite():
        raise OpensetError("Training diverged. Give a lower --learning-rate.")


def _tuned_parameters(embedder: Embedder, last_blocks: int | None) -> list[nn.Parameter]:
    if last_blocks and isinstance(embedder.body, TransformerBody):
        embedder.requires_grad_(False)
        for part in (embedder.body.transformer.blocks[-last_blocks:], embedder.body.transformer.norm):
            part.requires_grad_(True)
    return [parameter for parameter in embedder.parameters() if parameter.requires_grad]
