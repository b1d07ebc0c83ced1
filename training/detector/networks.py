"""The detector's two kinds of stage in PyTorch. Each gives (logit, right, down, log size, tilt)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from eigenfaces._ext import dispatch
from eigenfaces._utils.types import Array
from eigenfaces.detection.network import Network
from eigenfaces.spaces.pca import principal_components

from ..networks import Conv, ConvNet, float_layer
from ..pictures import mean

OUTPUTS = 5


def face_space_of_patches(windows: Array, side: int, components: int) -> Array:
    """The eigenvectors of normalised side × side patches of faces, as (components, side, side)."""
    views = np.lib.stride_tricks.sliding_window_view(windows, (side, side), axis=(1, 2))
    patches = views[:, ::side, ::side].reshape(-1, side * side)
    patches = patches - patches.mean(axis=1, keepdims=True)
    patches /= np.sqrt(patches.var(axis=1, keepdims=True) + dispatch.kernels.noise_variance)
    return principal_components(patches, components).components.reshape(-1, side, side)


def described(windows: Tensor, space: Tensor, stride: int) -> Tensor:
    """The twin of `patches.pxi`: (n, rows, columns, channels)."""
    side, pixels = space.shape[-1], windows - mean(windows)
    patches = pixels.unfold(1, side, stride).unfold(2, side, stride).flatten(3)
    with torch.autocast(windows.device.type, enabled=False):
        coefficients = patches @ space.flatten(1).T
    variance = (torch.linalg.vector_norm(patches, dim=3, keepdim=True) / side).square()
    variance = (variance - patches.mean(dim=3, keepdim=True).square()).clamp(min=0)
    deviation = (variance + dispatch.kernels.noise_variance).sqrt()
    coefficients /= deviation
    outside = variance / deviation.square() - coefficients.square().sum(dim=3, keepdim=True)
    contrast = deviation / (deviation + dispatch.kernels.half_contrast)
    return torch.cat([coefficients, outside, contrast], dim=3)


class SweepNetwork(nn.Module):
    """A fixed face space (the first of `layers`) and the layers that judge its coefficients."""

    def __init__(self, layers: Sequence[Conv], faces: Tensor) -> None:
        super().__init__()
        first, self.window = layers[0], faces.shape[-1]
        self.stride = first.stride
        # Divided by the side, so that squared coefficients add up to the patch's variance.
        space = face_space_of_patches(faces.numpy(force=True), first.side, first.channels - 2)
        self.space = torch.tensor(space / first.side, dtype=torch.float32)
        self.judge = ConvNet(first.places(self.window), layers[1:], OUTPUTS, first.channels)
        # Small coefficients matter as much as large ones, so each starts at unit spread.
        self.spread = described(faces, self.space, self.stride).std(dim=(0, 1, 2))

    def forward(self, windows: Tensor) -> Tensor:
        return self.judge.from_features(described(windows, self.space, self.stride) / self.spread)

    def exported(self, matrix: Tensor, offset: Tensor) -> Network:
        """As `ConvNet.exported`, but the network slides."""
        space = self.space.permute(1, 2, 0)[:, :, None]
        first, *rest = self.judge.folded(matrix, offset)
        first = first._replace(weights=first.weights / self.spread.numpy(force=True)[:, None])
        return Network(
            [float_layer(space, torch.zeros(len(self.space)), self.stride), first, *rest]
        )
