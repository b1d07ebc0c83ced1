"""Post-training quantisation: fits a stage's activations in bytes, and their sums in 16 bits."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from eigenfaces._utils.types import Array
from eigenfaces.detection.network import Layer, Network

from ..networks import in_bytes, standardised
from .networks import described

# The byte that all but a rare few inputs stay under. Higher would leave the weights too few steps.
_LARGE_INPUT, _RARE = 160, 1e-4
# Half of what 16 bits hold: a sum that overflows wraps around, and photos hold unusual windows.
_LARGEST_SUM = 2**14


def quantised(network: Network, windows: Tensor, first: int = 1) -> Network:
    """The network, taking bytes where it can from layer `first` on, ranged by these windows."""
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
        if is_rectified and i >= first:
            unit = _LARGE_INPUT / max(float(np.quantile(values.numpy(), 1 - _RARE)), 1e-3)
            finest = sums.abs().amax(dim=(0, 1, 3, 4)).clamp(min=1e-9) * (unit / _LARGEST_SUM)
            steps = in_bytes(layer, finest.numpy()).steps
            whole = _rounded(layer._replace(weights=layer.weights / steps), values)
            layers[i] = layer._replace(weights=whole, steps=steps, byte_unit=unit)
        result = sums.sum(dim=0) + torch.tensor(layer.bias)[:, None, None]
        earlier, values = values, result + earlier if layer.shortcut else result.relu()
        is_rectified = not layer.shortcut
    return Network(layers, None if network.slides else network.window, network.noise)


def _rounded(layer: Layer, values: Tensor) -> Array:
    """The weights as bytes. Those not yet rounded make up for each rounding, as far as the usual
    inputs allow (optimal brain quantisation, in a fixed order)."""
    weights = torch.tensor(layer.weights).permute(2, 0, 1, 3).double()
    rows, gram = weights.flatten(0, 2).clone(), 0
    for some in values.split(200):
        patches = functional.unfold(some, len(layer.weights), 1, layer.padding, layer.stride)
        gram += torch.einsum("nip,njp->ij", patches, patches).double()
    gram += (0.01 * gram.diag().mean() + 1e-9) * torch.eye(len(gram))  # some inputs are always 0
    shares = torch.linalg.cholesky(gram.inverse(), upper=True)
    for i, row in enumerate(rows):
        error = row - row.round().clamp(-127, 127)
        rows[i:] -= torch.outer(shares[i, i:] / shares[i, i], error)
    return rows.round().view(weights.shape).permute(1, 2, 0, 3).numpy().astype(np.int8, "C")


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
