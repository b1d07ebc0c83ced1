"""What light and a camera do to windows."""

import torch
from torch import Tensor

from ..pictures import (
    axes,
    blurred,
    chance,
    deviation,
    mean,
    resized,
    smooth_noise,
    some_of,
    uniform,
)


def add_shadows(windows: Tensor, probability: float) -> None:
    """Hard shadows, as from the sun. They tend to fall where the picture is already dark."""
    some = some_of(len(windows), probability)
    lit, count, side = windows[some], len(some), windows.shape[-1]
    u, v = axes(side)
    field = u * uniform(count, -5, 5) + v * uniform(count, -5, 5)
    field += 0.6 * smooth_noise(count, 5, side)
    field += (lit - mean(lit)) * (uniform(count, 0, 0.8) / (deviation(lit) + 3))
    light = ((field * uniform(count, 2, 8)).sigmoid() - 0.6) * uniform(count, 0.4, 1.5)
    windows[some] = (lit * light.exp()).clamp(max=255)


def add_reflections(windows: Tensor, clutter: Tensor, probability: float) -> None:
    """Lay clutter faintly over some windows, as glass, paint or a watermark does."""
    some = some_of(len(windows), probability)
    pattern = (clutter[some] + 20) / (mean(clutter[some]) + 20)
    windows[some] = (windows[some] * pattern ** uniform(len(some), 0, 0.7)).clamp(max=255)


def developed(windows: Tensor) -> Tensor:
    """Random light, tone curve, focus and noise."""
    count, side = len(windows), windows.shape[-1]
    u, v = axes(side)
    light = smooth_noise(count, 3, side) * uniform(count, 0, 0.4)
    centre = (-((u.square() + v.square()) * 6).square()).exp()
    light += centre * (uniform(count, -0.9, 0.2) * chance(count, 0.25))
    light += uniform(count, -0.3, 0.5) - uniform(count, 0, 1.6) * chance(count, 0.1)
    gamma = uniform(count, -0.35, 0.45).exp()
    windows = ((windows / 255 + 0.004).log() * gamma + light).exp() * 255
    harsh = 1 + uniform(count, 0, 1.5) * chance(count, 0.3)
    windows = torch.lerp(mean(windows), windows, harsh).clamp(0, 255)
    haze = uniform(count, 0, 0.7) * chance(count, 0.12)
    windows = torch.lerp(windows, uniform(count, 0, 1).square() * 230, haze)
    # Below zero this sharpens. Small windows are always reduced from larger pictures.
    focus = uniform(count, -1.2, side / 36)
    windows = torch.lerp(windows, blurred(windows, 0.7), focus)
    for share, probability in ((0.027, 0.14), (0.041, 0.07), (0.056, 0.025)):
        some = some_of(count, probability)
        windows[some] = blurred(windows[some], share * side)
    grain = torch.randn(16, side, side)
    grain = torch.cat([grain, 2.2 * blurred(grain, 0.7)])[torch.randint(32, (count,))]
    return windows + grain * (uniform(count, 0, 1).pow(3) * (0.16 * deviation(windows) + 2))


def coarsen(windows: Tensor, probability: float) -> None:
    """Make some windows look enlarged from a few noisy pixels, as a small face's are."""
    some, side = some_of(len(windows), probability), windows.shape[-1]
    pixels = round(side * float(uniform(1, 0.39, 0.82)))
    small = resized(windows[some], pixels, "bilinear")
    small += torch.randn_like(small) * (0.12 * uniform(len(some), 0, 1).square() * deviation(small))
    windows[some] = resized(small, side, "bilinear")
