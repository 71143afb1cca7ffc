"""Random views of a batch of images. None is mirrored: left and right may be what tells two classes apart."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

_SMALLEST_AREA = 0.6
_LARGEST_LOG_STRETCH = 0.14


def random_crops(pixels: Tensor) -> Tensor:
    """(images, side, side, 3) pixels, each cropped at random and enlarged to the same side."""
    count = len(pixels)
    side = torch.empty(count, 1).uniform_(_SMALLEST_AREA, 1).sqrt()
    stretch = torch.empty(count, 1).uniform_(-_LARGEST_LOG_STRETCH, _LARGEST_LOG_STRETCH).exp()
    extent = torch.cat([side * stretch, side / stretch], dim=1).clamp(max=1)
    centre = (1 - extent) * torch.empty(count, 2).uniform_(-1, 1)
    transforms = torch.cat([torch.diag_embed(extent), centre[:, :, None]], dim=2).to(pixels.device)
    planes = pixels.permute(0, 3, 1, 2).float()
    grid = affine_grid(transforms, list(planes.shape), align_corners=False)
    return grid_sample(planes, grid, padding_mode="border", align_corners=False).permute(0, 2, 3, 1)
