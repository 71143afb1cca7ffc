"""Building an embedder from a recipe: any timm model, by name or from local weights, or the small CNN."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, cast

import timm
import torch
from timm.layers.attention import Attention
from timm.layers.patch_embed import PatchEmbed
from timm.models import VisionTransformer
from torch import nn

from openset.errors import OpensetError
from openset.images import ImageSource, Pixels
from openset.text import printable
from openset_training.apah.patch_points import KEPT_PATCHES
from openset_training.config.catalogue import pretrained_config
from openset_training.config.recipes import Recipe
from openset_training.data.input_size import sides_for
from openset_training.networks.checkpoints import read_weights
from openset_training.networks.dead_frames import DeadFrames
from openset_training.networks.embedder import Embedder, TransformerBody
from openset_training.networks.patch_embedder import PatchBody, PatchEmbedder
from openset_training.networks.small_cnn import SmallCnn

_MAX_UNFUSED_PATCHES = 256
# Attention costs the square of this.
_MAX_PATCHES = 5500


def build_embedder(recipe: Recipe, size: int, weights: Path | None, device: torch.device) -> Embedder:
    if not recipe.pretrained:
        return Embedder(SmallCnn(recipe.width), size, (0.5,) * 3, (0.25,) * 3).eval().to(device)
    options: dict[str, Any] = {"img_size": size} if pretrained_config(recipe.backbone).fixed_input_size else {}
    model = _from_file(recipe.backbone, options, weights) if weights else _from_hub(recipe.backbone, options)
    patch = getattr(getattr(model, "patch_embed", None), "patch_size", None)
    # A transformer would silently crop the last rows and columns.
    if isinstance(patch, tuple) and size % patch[0]:
        raise OpensetError(f"{recipe.backbone} needs a size that is a multiple of {patch[0]}, which {size} is not.")
    body: nn.Module = model
    if type(model) is VisionTransformer:
        body = TransformerBody(model)
        # On a CPU, torch's fused attention saves memory, but its backward pass is slow on short sequences.
        if device.type == "cpu" and model.patch_embed.num_patches <= _MAX_UNFUSED_PATCHES:
            for attention in (module for module in model.modules() if isinstance(module, Attention)):
                attention.fused_attn = False  # type: ignore[misc]
    embedder = Embedder(body, size, model.pretrained_cfg["mean"], model.pretrained_cfg["std"]).eval()
    try:
        with torch.no_grad():
            embedder(torch.zeros(1, size, size, 3))
    except (RuntimeError, AssertionError) as error:
        raise OpensetError(f"{recipe.backbone} does not run at {size} px; give another --size. ({error})") from error
    return embedder.to(device)


def patch_sides(recipe: Recipe, images: Sequence[ImageSource]) -> tuple[int, int]:
    """The recipe's size, in the proportions of the `images` unless it has a height."""
    with torch.device("meta"):
        blank = timm.create_model(recipe.backbone) if pretrained_config(recipe.backbone).fixed_input_size else None
    if type(blank) is not VisionTransformer or type(blank.patch_embed) is not PatchEmbed:
        raise OpensetError(
            f"Inspection needs a plain vision transformer, which {recipe.backbone} is not. Leave out --backbone, or "
            "give --preset balanced to judge whole images only."
        )
    patch = blank.patch_embed.patch_size[0]
    width, height = (recipe.size, recipe.height) if recipe.height else sides_for(images, recipe.size**2, patch)
    if width % patch or height % patch:
        raise OpensetError(f"{recipe.backbone} needs sides that are multiples of {patch}, unlike {width}x{height}.")
    if not KEPT_PATCHES <= (count := width * height // patch**2) <= _MAX_PATCHES:
        raise OpensetError(
            f"{width}x{height} gives {count} patches; inspection takes {KEPT_PATCHES} to {_MAX_PATCHES}."
        )
    return width, height


def build_patch_embedder(
    recipe: Recipe, sides: tuple[int, int], known: Iterable[Pixels], weights: Path | None
) -> PatchEmbedder:
    # A model of dynamic size exports a resize of its position embedding, which onnx 1.20 takes minutes to fold.
    options = {"img_size": sides[::-1], "dynamic_img_size": False}
    model = _from_file(recipe.backbone, options, weights) if weights else _from_hub(recipe.backbone, options)
    assert recipe.patch_depth
    body = PatchBody(model, max(round(recipe.patch_depth * len(model.blocks)), 1))
    config = model.pretrained_cfg
    return PatchEmbedder(body, sides, config["mean"], config["std"], DeadFrames(known, model.embed_dim)).eval()


def _from_hub(backbone: str, options: dict[str, Any]) -> Any:
    try:
        return timm.create_model(backbone, pretrained=True, num_classes=0, **options)
    except Exception as error:  # timm passes on whatever the hub, the file reader or the model raised.
        advice = "Without a connection, give --weights FILE, or use --preset scratch."
        raise OpensetError(f"Cannot load {backbone} from the Hugging Face hub: {str(error)[:300]} {advice}") from error


def _from_file(backbone: str, options: dict[str, Any], file: Path) -> Any:
    def mismatch(cause: str) -> OpensetError:
        advice = "Name its model with --backbone."
        return OpensetError(printable(f"{file} does not hold the weights of {backbone}: {cause}. {advice}"))

    try:
        with torch.random.fork_rng([]):
            blank = timm.create_model(backbone, num_classes=0, **options)
    except (RuntimeError, AssertionError, ValueError) as error:
        raise OpensetError(f"Cannot build {backbone}: {error}") from error
    wanted = blank.state_dict()
    weights = read_weights(file, wanted)
    if wanted.keys() <= weights.keys():
        # Anything beside the backbone is a head. More layers inside it belong to a deeper model.
        inside = {name.split(".")[0] for name in wanted} - {"head", "classifier"}
        extra = (name for name in weights if name not in wanted and name.endswith(".weight"))
        if deeper := next((name for name in extra if name.split(".")[0] in inside), None):
            raise mismatch(f"it also has {deeper}")
        weights = {name: weights[name] for name in wanted}
    # With another number of classes than the model's, timm passes over a head.
    overlay = {"state_dict": weights, "custom_load": False, "num_classes": 1}
    try:
        model, again = (
            timm.create_model(backbone, pretrained=True, num_classes=0, pretrained_cfg_overlay=overlay, **options)
            for _ in range(2)
        )
    except Exception as error:  # Each model's own code converts the weights.
        shapes = [(name, weights[name].shape, own.shape) for name, own in wanted.items() if name in weights]
        # timm resizes the position embedding.
        odd = (f"{name} is {[*got]}, not {[*own]}" for name, got, own in shapes if got != own and "pos_" not in name)
        raise mismatch(next(odd, " ".join(str(error).split())[:200])) from error
    # timm only logs what a file lacks. Those weights are left random, so two loads differ in them.
    for (name, first), second in zip(model.named_parameters(), again.parameters(), strict=True):
        if not torch.equal(first, second):
            raise mismatch(f"it lacks {name}")
    cast(Any, model).pretrained_cfg.pop("state_dict", None)  # A second copy of the weights.
    return model
