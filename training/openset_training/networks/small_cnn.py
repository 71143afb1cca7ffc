"""Our own small network, trained from scratch."""

from torch import nn

_WIDTHS = (32, 64, 96)


def small_cnn() -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in zip((3, *_WIDTHS), _WIDTHS, strict=False):
        layers += [
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
        ]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.BatchNorm1d(_WIDTHS[-1]))
