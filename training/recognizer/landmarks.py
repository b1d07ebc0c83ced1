"""Teaches a small network to place five landmarks in a detection's square."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from eigenfaces.detection.landmarks import MIRRORED_ORDER, Aligner, Squares

from ..faces import SQUARE_TEMPLATE, Faces, lattice, sample, squares
from ..networks import Conv, ConvNet, block
from ..optimiser import Optimiser, best_device, mixed_precision
from ..pictures import chance, mean, normal_points, uniform
from .augment import cut_off, degraded

WINDOW = 40
LAYERS = (
    Conv(4, 2, 16),
    Conv(3, 2, 32),
    *block(3, 32, 32),
    Conv(3, 2, 64),
    *block(3, 64, 64),
    Conv(3, 2, 96),
    *block(1, 192, 96),
)
UNIT = 0.1  # the outputs are offsets from the template, in this share of the square
BATCH = 256


def lesson(faces: Faces, count: int) -> tuple[Tensor, Tensor]:
    """Windows near faces' squares, and the landmarks in them, from -0.5 to 0.5."""
    chosen = torch.randint(len(faces.pictures), (count,))
    landmarks = faces.landmarks[chosen]
    # A first pass starts from a detection, and a second from the first one's alignment.
    second = chance(count, 0.5)
    factor, shift = (
        torch.where(second, aligned[..., None], detected[..., None])
        for aligned, detected in zip(
            Squares.fitting(SQUARE_TEMPLATE, landmarks), squares(landmarks), strict=True
        )
    )
    error = torch.where(second, 0.5, uniform(count, 0.5, 1.6))
    shift = shift + factor * 0.055 * error * normal_points(count)
    factor = factor * (0.13 * error * normal_points(count)).exp()
    places = factor * lattice(WINDOW) + shift

    # FairFace is aligned, so its crops' true edges would give the landmarks away.
    sizes = faces.sizes[chosen, None, None]
    low, high = (
        torch.complex(
            *(length * uniform(count, 0, 1) ** 2 * 0.14 for length in (sizes.real, sizes.imag))
        )
        for _ in range(2)
    )
    held = cut_off(places, low, sizes - high)
    beyond = ((places - held).abs() / 5).clamp(max=1) * chance(count, 0.65)
    mirror_image = torch.where(chance(count, 0.5), 2 * held - places, held)
    windows = sample(faces.pictures[chosen], mirror_image)
    clutter = windows.roll(1, 0).transpose(1, 2).roll(int(torch.randint(WINDOW, ())), 1)
    clutter = clutter * (mean(windows) + 8) / (mean(clutter) + 8) * uniform(count, 0.4, 1.3)
    windows = torch.lerp(windows, clutter.clamp(max=255), beyond * chance(count, 0.6))

    targets = (landmarks - shift[..., 0]) / factor[..., 0]
    mirrored = chance(count, 0.5)
    windows = torch.where(mirrored, windows.flip(2), windows)
    return degraded(windows), torch.where(
        mirrored[:, 0], -targets[:, MIRRORED_ORDER].conj(), targets
    )


def train(faces: Faces, steps: int, seed: int, say: Callable[[str], None]) -> ConvNet:
    torch.manual_seed(seed)
    device = best_device()
    network = ConvNet(WINDOW, LAYERS, 2 * len(SQUARE_TEMPLATE)).to(device)
    optimiser = Optimiser(network, steps, rate=0.02, decay=0.03)
    for step in range(steps):
        windows, landmarks = lesson(faces, BATCH)
        targets = torch.view_as_real(landmarks - SQUARE_TEMPLATE).flatten(1) / UNIT
        with mixed_precision(device):
            outputs = network(windows.to(device))
        loss = functional.smooth_l1_loss(outputs.float(), targets.to(device), beta=0.1)
        loss.backward()
        optimiser.step(step)
        if (step + 1) % 500 == 0:
            say(f"landmarks, step {step + 1} of {steps}: loss {loss.item():.3f}")
    return network.cpu().eval()


def exported(network: ConvNet) -> Aligner:
    template = torch.view_as_real(SQUARE_TEMPLATE).flatten()
    in_squares = network.exported(UNIT * torch.eye(len(template)), template)
    return Aligner(in_squares, SQUARE_TEMPLATE.numpy().astype(complex))
