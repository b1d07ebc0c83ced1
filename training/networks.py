"""Convolutional networks in PyTorch: the twin, for learning, of `network.pxi`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eigenfaces._ext import dispatch
from eigenfaces._utils.types import Array
from eigenfaces.detection.network import NOISE, Layer, Network

from .convolution import convolved
from .pictures import mean


class Conv(NamedTuple):
    """A convolution with batch normalisation."""

    side: int
    stride: int
    channels: int
    shortcut: bool = False  # adds the input of the layer before, in place of a rectifier
    pads: bool = True  # with zeros, to keep size / stride places

    @property
    def padding(self) -> int:
        return (self.side - 1) // 2 if self.pads else 0

    def places(self, inputs: int) -> int:
        return (inputs + 2 * self.padding - self.side) // self.stride + 1


def valid(side: int, stride: int, channels: int) -> Conv:
    """A convolution without padding."""
    return Conv(side, stride, channels, pads=False)


def block(side: int, hidden: int, channels: int) -> list[Conv]:
    """A residual block. Its 1 × 1 layer buys more rectifiers a product than a 3 × 3 would."""
    return [Conv(side, 1, hidden), Conv(1, 1, channels, shortcut=True)]


def standardised(windows: Tensor, noise: float) -> Tensor:
    """(n, side, side, 1)"""
    windows = windows - mean(windows)
    return (windows * (mean(windows.square()) + noise).rsqrt())[..., None]


class ConvNet(nn.Module):
    """Standardised grey windows, through convolutions, to a linear layer."""

    def __init__(
        self,
        side: int,
        layers: Sequence[Conv],
        outputs: int,
        channels: int = 1,
        noise: float = NOISE,
    ) -> None:
        super().__init__()
        self.window, self.layers, self.noise = side, layers, noise
        self.convs, self.norms = nn.ModuleList(), nn.ModuleList()
        for layer in layers:
            self.convs.append(
                nn.Conv2d(
                    channels, layer.channels, layer.side, layer.stride, layer.padding, bias=False
                )
            )
            self.norms.append(nn.BatchNorm2d(layer.channels))
            nn.init.constant_(self.norms[-1].weight, 0.3 if layer.shortcut else 1)
            channels, side = layer.channels, layer.places(side)
        self.head, self.head_side = nn.Linear(side * side * channels, outputs), side
        self.to(memory_format=torch.channels_last)

    def forward(self, windows: Tensor) -> Tensor:
        return self.from_features(standardised(windows, self.noise))

    def from_features(self, features: Tensor) -> Tensor:
        """The outputs for (n, side, side, channels)."""
        earlier = values = features.permute(0, 3, 1, 2)
        for layer, conv, norm in zip(self.layers, self.convs, self.norms, strict=True):
            result = norm(convolved(values, conv))
            result = result + earlier if layer.shortcut else functional.relu_(result)
            earlier, values = values, result
        return self.head(values.permute(0, 2, 3, 1).flatten(1))

    def exported(self, matrix: Tensor, offset: Tensor) -> Network:
        """An 8-bit network whose outputs are this one's, times `matrix`, plus `offset`."""
        layers = [in_bytes(layer) for layer in self.folded(matrix, offset)]
        return Network(layers, self.window, self.noise)

    @torch.no_grad()
    def folded(self, matrix: Tensor, offset: Tensor) -> list[Layer]:
        """The package's layers, with the normalisations, `matrix` and `offset` folded in."""
        layers = []
        for shape, conv, norm in zip(self.layers, self.convs, self.norms, strict=True):
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            weights = conv.weight.permute(2, 3, 1, 0) * scale
            layer = float_layer(weights, norm.bias - norm.running_mean * scale, shape.stride)
            layers.append(layer._replace(padding=shape.padding, shortcut=shape.shortcut))
        weights = (self.head.weight.T @ matrix).unflatten(0, (self.head_side, self.head_side, -1))
        return [*layers, float_layer(weights, self.head.bias @ matrix + offset, 1)]


def float_layer(weights: Tensor, bias: Tensor, stride: int) -> Layer:
    """A layer of (side, side, inputs, outputs) weights, widened to whole blocks of channels."""
    spare = (0, -len(bias) % dispatch.kernels.channel_block)
    weights, bias = functional.pad(weights, spare), functional.pad(bias, spare)
    return Layer(weights.contiguous().numpy(force=True), bias.numpy(force=True), stride)


def in_bytes(layer: Layer, finest: Array | float = 1e-14) -> Layer:
    """A layer of floats with 8-bit weights, whose steps are no finer than that."""
    steps = np.maximum(np.abs(layer.weights).max(axis=(0, 1, 2)) / 127, finest)
    return layer._replace(weights=np.rint(layer.weights / steps).astype(np.int8), steps=steps)
