"""Hides parts of windows, as things in front of a face do."""

import math

import torch
from torch import Tensor

from ..pictures import axes, mean, smooth_noise, some_of, uniform

# Each row: how often, then the ranges of an ellipse's distance from the window's centre, of the
# direction to there in turns from straight down, and of its two radii.
_ELLIPSES = torch.tensor(
    [
        [0.17, 0.28, 0.6, -0.5, 0.5, 0.12, 0.55, 0.12, 0.42],  # a hand, or anything else
        [0.08, 0.3, 0.6, -0.08, 0.08, 0.3, 0.7, 0.24, 0.45],  # a mask, or a head in front
        [0.1, 0.5, 0.68, 0.46, 0.54, 0.55, 1.0, 0.3, 0.42],  # a hat
        [0.05, 0.85, 1.1, -0.5, 0.5, 1.0, 2.0, 0.8, 0.85],  # a wall or a shoulder
        [0.04, 0.0, 0.35, -0.5, 0.5, 0.5, 2.0, 0.025, 0.1],  # a pole or a strap
    ]
)


def add_ellipses(windows: Tensor, clutter: Tensor) -> None:
    """Cover some windows with an ellipse of clutter, which casts a shadow."""
    some = some_of(len(windows), float(_ELLIPSES[:, 0].sum()))
    count, side = len(some), windows.shape[-1]
    kinds = _ELLIPSES.to(windows.device)
    kinds = kinds[torch.multinomial(kinds[:, 0], max(count, 1), True)[:count]]
    drawn = torch.lerp(kinds[:, 1::2], kinds[:, 2::2], torch.rand(count, 4))
    distance, turns, wide, deep = drawn[..., None, None].unbind(1)
    sine, cosine = (2 * math.pi * turns).sin(), (2 * math.pi * turns).cos()
    u, v = axes(side)
    across = u * (cosine / wide) - v * (sine / wide)
    away = u * (sine / deep) + (v * cosine - distance) / deep
    # About how far inside the outline each pixel is, as a share of the window.
    inside = (1 - (across * across + away * away).sqrt()) * torch.minimum(wide, deep)
    shadow = 1 - (1 + inside / 0.2).clamp(0, 1) * uniform(count, -0.6, 0.7).clamp(min=0)
    shade = mean(windows[some]) * uniform(count, -1.8, 1.2).exp()
    thing = torch.lerp(clutter[some], shade.clamp(max=250), uniform(count, 0, 0.95))
    cover = (inside * side * uniform(count, 0.4, 1) + 0.5).clamp(0, 1)
    windows[some] = torch.lerp(windows[some] * shadow, thing, cover)


def add_blots(windows: Tensor, clutter: Tensor, probability: float) -> None:
    """Cover some windows with clutter in shapes of no kind."""
    some = some_of(len(windows), probability)
    field = smooth_noise(len(some), 4, windows.shape[-1]) - uniform(len(some), 0.2, 1)
    windows[some] = torch.lerp(windows[some], clutter[some], (8 * field).clamp(0, 1))


def cut_off(windows: Tensor) -> None:
    """Repeat the pixels at some sides, as the detector does beyond a photo's edge."""
    some, side = some_of(len(windows), 0.1), windows.shape[-1]
    lost = (torch.rand(4, len(some), 1) * 0.6 - 0.27).clamp(min=0).mul(side).long()
    steps = torch.arange(side)[None]
    rows = steps.clamp(lost[0], side - 1 - lost[1])
    columns = steps.clamp(lost[2], side - 1 - lost[3])
    windows[some] = windows[some[:, None, None], rows[:, :, None], columns[:, None, :]]


def add_frames(windows: Tensor, probability: float) -> None:
    """Put some windows in a plain frame, as a letterbox, a collage or a print's margin does."""
    some, (u, v) = some_of(len(windows), probability), axes(windows.shape[-1])
    left, top, right, bottom = (uniform(len(some), 0.22, 0.65) for _ in range(4))
    inside = (-left < u) & (u < right) & (-top < v) & (v < bottom)
    shade = uniform(len(some), -255, 400).clamp(0, 255)  # most often black or white
    windows[some] = torch.where(inside, windows[some], shade)
