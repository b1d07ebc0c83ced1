"""Random draws and filters for batches of square grey pictures, (n, side, side)."""

import torch
from torch import Tensor
from torch.nn import functional


def axes(side: int) -> tuple[Tensor, Tensor]:
    """The x and the y of a picture's pixels, from -0.5 to 0.5, shaped to broadcast."""
    steps = (torch.arange(side) + 0.5) / side - 0.5
    return steps[None, :], steps[:, None]


def smooth_noise(count: int, knots: int, side: int) -> Tensor:
    """Random fields of about unit variance that change over 1/knots of the side."""
    return resized(torch.randn(count, knots, knots), side)


def resized(pictures: Tensor, side: int, mode: str = "bicubic") -> Tensor:
    """(n, side, side), as two matrix products."""
    given = pictures.shape[-1]
    identity = torch.eye(given)[None, None]
    basis = functional.interpolate(identity, (side, given), mode=mode, antialias=side < given)[0, 0]
    return basis @ pictures @ basis.T


def uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count, 1, 1).uniform_(low, high)


def chance(count: int, probability: float) -> Tensor:
    return torch.rand(count, 1, 1) < probability


def some_of(count: int, probability: float) -> Tensor:
    """The numbers of the pictures that chance picks."""
    return torch.nonzero(chance(count, probability))[:, 0]


def normal_points(count: int) -> Tensor:
    """Complex numbers whose two parts have unit variance."""
    return torch.view_as_complex(torch.randn(count, 1, 1, 2))


def mean(pictures: Tensor) -> Tensor:
    return pictures.mean(dim=(1, 2), keepdim=True)


def deviation(pictures: Tensor) -> Tensor:
    return mean((pictures - mean(pictures)).square()).sqrt()


def blurred(pictures: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur, as two matrix products."""
    steps = torch.arange(pictures.shape[-1])
    weights = (-((steps[:, None] - steps) / sigma).square() / 2).exp()
    weights = torch.where(weights > 1e-6, weights, 0)  # denormal numbers are slow
    weights /= weights.sum(dim=1, keepdim=True)
    return weights @ pictures @ weights.T
