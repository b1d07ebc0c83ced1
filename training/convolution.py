"""Convolutions of small square pictures as matrix products, which learn faster than PyTorch's."""

import functools

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# Where Winograd's polynomials are evaluated, besides at infinity. More would round too much.
_POINTS = 0, 1, -1, 2, -2, 0.5, -0.5


def convolved(values: Tensor, conv: nn.Conv2d) -> Tensor:
    """`conv(values)`, for a convolution without bias."""
    (side, _), (stride, _), (padding, _) = conv.kernel_size, conv.stride, conv.padding
    size = values.shape[-1] + 2 * padding
    if not padding and size % side == 0 and side in (stride, size):
        return _by_tiles(values, conv.weight)
    is_precise = not torch.is_autocast_enabled(values.device.type)
    if is_precise and (side, stride) == (3, 1) and size <= len(_POINTS) + 1:
        return _by_winograd(values, conv.weight, padding)
    return conv(values)


def _by_tiles(values: Tensor, weights: Tensor) -> Tensor:
    """A filter whose places tile the picture."""
    side, pixels = weights.shape[-1], values.movedim(1, -1)
    tiles = pixels.unflatten(2, (-1, side)).unflatten(1, (-1, side)).transpose(2, 3)
    return functional.linear(tiles.flatten(3), weights.movedim(1, -1).flatten(1)).movedim(-1, 1)


def _by_winograd(values: Tensor, weights: Tensor, padding: int) -> Tensor:
    """A 3 × 3 filter with one product a pixel, not nine (Lavin and Gray, 2016)."""
    size = values.shape[-1]
    of_pixels, of_taps, back = _transforms(size, padding, values.device)
    # As batches of small products, which share the cores better than one long product does.
    pixels = of_pixels.expand(len(values), -1, -1).bmm(values.movedim(1, -1).flatten(1, 2))
    taps = (of_taps @ weights.permute(2, 3, 1, 0).reshape(9, -1)).unflatten(1, (-1, len(weights)))
    products = pixels.transpose(0, 1).bmm(taps).transpose(0, 1)
    sums = back.expand(len(values), -1, -1).bmm(products)
    return sums.unflatten(1, (size + 2 * padding - 2, -1)).movedim(-1, 1)


@functools.cache
def _transforms(size: int, padding: int, device: torch.device) -> list[Tensor]:
    """The matrices for a picture, for a filter, and from their products back to a picture."""
    padded = size + 2 * padding

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS[: padded - 1], count, True), np.eye(count)[-1]])

    of_pixels = np.linalg.inv(powers(padded)).T[:, padding : padding + size]
    return [
        torch.tensor(np.kron(matrix, matrix), dtype=torch.float32, device=device)
        for matrix in (of_pixels, powers(3), powers(padded - 2).T)
    ]
