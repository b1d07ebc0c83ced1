"""Post-training quantisation: fits a stage's activations in bytes, and their sums in 16 bits."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from eigenfaces.detection.network import Layer, Network

from ..networks import in_bytes, standardised
from .networks import described

# The byte that all but a rare few inputs stay under. Higher would leave the weights too few steps.
_LARGE_INPUT, _RARE = 160, 1e-4
_LARGEST_SUM = 2**15 - 1


def quantised(network: Network, windows: Tensor) -> Network:
    """The network, taking bytes in every layer that can, with ranges from these usual windows."""
    layers = list(network.layers)
    if network.slides:
        space = torch.tensor(layers[0].weights[:, :, 0, :-2]).permute(2, 0, 1)
        features = described(windows, space, layers[0].stride)
    else:
        features = standardised(windows, network.noise)
    earlier = values = features.permute(0, 3, 1, 2)
    is_rectified = False
    for i in range(network.slides, len(layers) - 1):
        layer = layers[i]
        if layer.steps is not None:
            layer = layer._replace(weights=layer.weights * layer.steps, steps=None)
        sums = _partial_sums(layer, values)
        if is_rectified:
            unit = _LARGE_INPUT / max(float(np.quantile(values.numpy(), 1 - _RARE)), 1e-3)
            finest = sums.abs().amax(dim=(0, 1, 3, 4)).clamp(min=1e-9) * (unit / _LARGEST_SUM)
            layers[i] = in_bytes(layer, finest.numpy())._replace(byte_unit=unit)
        result = sums.sum(dim=0) + torch.tensor(layer.bias)[:, None, None]
        earlier, values = values, result + earlier if layer.shortcut else result.relu()
        is_rectified = not layer.shortcut
    return Network(layers, None if network.slides else network.window, network.noise)


def _partial_sums(layer: Layer, values: Tensor) -> Tensor:
    """The two sums that the kernel keeps for each output, of alternate pairs of input channels."""
    weights = torch.tensor(layer.weights).permute(3, 2, 0, 1)
    halves = (torch.arange(weights.shape[1]) // 2 % 2)[:, None, None]
    return torch.stack(
        [
            functional.conv2d(values, weights * (halves == half), None, layer.stride, layer.padding)
            for half in (0, 1)
        ]
    )
