"""Makes endless training windows from portraits.

Whatever is done to faces (pasted surroundings, occlusion, a photo's edge, light, blur, noise) is
done to non-faces too, so that none of it can be learned as a sign of a face.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from eigenfaces.detection.network import NOISE

from ..pictures import axes, chance, deviation, mean, some_of, uniform
from . import exposure, occlusion
from .portraits import Portraits

_CANVAS = 1.6  # a stored face's side, in detection squares


class Jitter(NamedTuple):
    """How far from the face the square that a stage is given may be."""

    shift: float  # share of the square
    smallest: float  # face's side over the square's
    largest: float
    tilt: float  # degrees
    draws: int = 2  # averaged: a grid's errors are uniform, but an earlier stage's are mostly small


class View(NamedTuple):
    """What a stage is shown."""

    side: int  # pixels
    span: float  # the share of the square that they cover
    jitter: Jitter
    hardship: float  # scales how often the rarer troubles come: a small network has no room
    enlarged: float = 0  # the share of windows that have more pixels than their face had
    framed: float = 0  # the share of windows that show a picture's frame
    noise: float = NOISE  # see `Network`


class WindowMaker:
    """Windows cut from faces with random jitter, and dressed at random."""

    def __init__(self, portraits: Portraits, view: View) -> None:
        self.view, jitter = view, view.jitter
        per_square = 1.25 * view.side / view.span * math.sqrt(jitter.smallest * jitter.largest)
        self.canvases = torch.as_tensor(portraits.canvases(round(_CANVAS * per_square), _CANVAS))
        self.reach = torch.as_tensor(portraits.reach()).float()[..., None, None]
        self.tilts = torch.as_tensor(np.angle(portraits.squares.factors)).float()[..., None]
        self.weights = torch.as_tensor(portraits.weights)
        self.heads = torch.as_tensor(portraits.heads)

    def choose(self, count: int, emphasis: Tensor | float = 1.0) -> Tensor:
        return torch.multinomial(self.weights * emphasis, count, replacement=True)

    def batch(self, chosen: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        """The chosen faces followed by these non-faces, and the faces' four corrections."""
        count, seams, hardship = len(chosen), len(others) // 5, self.view.hardship
        like_faces = torch.cat([chosen, chosen[:seams]])
        corrections, x, y = self._place(self.tilts[like_faces])
        left, top, right, bottom = self.reach[like_faces].unbind(1)
        held_x, held_y = x.clamp(left, right), y.clamp(top, bottom)
        beyond_x, beyond_y = x - held_x, y - held_y
        # A picture goes on as its mirror image, or else by repeating its edge.
        mirror = chance(count, 0.5).float()
        held_x[:count] -= mirror * beyond_x[:count]
        held_y[:count] -= mirror * beyond_y[:count]
        faces = self._sample(chosen, held_x[:count], held_y[:count])
        windows = torch.cat([faces, torch.where(chance(len(others), 0.5), others.flip(2), others)])
        vivid = torch.multinomial(deviation(others).flatten().square() + 1, len(windows), True)
        clutter = others.transpose(1, 2).contiguous()[vivid]
        beyond = torch.maximum(beyond_x.abs(), beyond_y.abs())
        outside = (_from_head(x, y) - uniform(len(x), 0.9, 1.25)) * chance(len(x), 0.5) / 2
        self._surround(windows[: len(x)], x, y, beyond.maximum(outside), clutter[: len(x)])
        self._add_heads(windows, 0.15 * hardship)
        occlusion.add_ellipses(windows, clutter.roll(1, 0))
        occlusion.add_blots(windows, clutter.roll(2, 0), 0.2 * hardship)
        exposure.add_shadows(windows, 0.3 * hardship)
        exposure.add_reflections(windows, clutter.roll(3, 0), 0.3 * hardship)
        occlusion.cut_off(windows)
        windows = exposure.developed(windows)
        if self.view.framed:
            occlusion.add_frames(windows, self.view.framed)
        if self.view.enlarged:
            exposure.coarsen(windows, self.view.enlarged)
        return windows, corrections[:count]

    def _place(self, own_tilts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Random corrections, and where each window's pixels then fall on the face's canvas."""
        (side, span, jitter, hardship, *_), count = self.view, len(own_tilts)

        def error(low: float, high: float) -> Tensor:
            return sum(uniform(count, low, high) for _ in range(jitter.draws)) / jitter.draws

        right, down = (error(-jitter.shift, jitter.shift) / span for _ in range(2))
        log_size = error(math.log(jitter.smallest), math.log(jitter.largest)) - math.log(span)
        tilt = uniform(count, -1, 1) * math.radians(jitter.tilt) * (1 - 0.6 * chance(count, 0.6))
        u, v = axes(side)
        u, v = (u - right) / log_size.exp(), (v - down) / log_size.exp()
        aspect, hand = uniform(count, 0.92, 1.09), 1 - 2 * chance(count, 0.5)
        turn = tilt - hand * own_tilts
        x = turn.cos() * aspect * hand * u + turn.sin() * aspect * hand * v
        y = turn.cos() / aspect * v - turn.sin() / aspect * u
        # As a head turns or nods, its outline moves against the features, which stand out from it.
        depth = (1 - (-x * x / 0.13 - y * y / 0.25).exp()) * chance(count, 0.4 * hardship)
        x, y = x + depth * uniform(count, -0.1, 0.1), y + depth * uniform(count, -0.1, 0.13)
        return torch.cat([right, down, log_size, tilt], dim=1)[..., 0], x, y

    def _sample(self, chosen: Tensor, x: Tensor, y: Tensor) -> Tensor:
        grid = torch.stack(torch.broadcast_tensors(x, y), dim=3) * (2 / _CANVAS)
        canvases = self.canvases[chosen, None].float()
        return functional.grid_sample(canvases, grid, "bilinear", "border", False)[:, 0]

    def _any_heads(self, x: Tensor, y: Tensor) -> Tensor:
        return self._sample(self.heads[torch.randint(len(self.heads), (len(x),))], x, y)

    def _surround(
        self, windows: Tensor, x: Tensor, y: Tensor, beyond: Tensor, clutter: Tensor
    ) -> None:
        """Beyond most crops' edges, paste clutter or the rest of somebody else's head."""
        count = len(windows)
        surround, some = clutter.clone(), some_of(count, 0.45)
        surround[some] = self._any_heads(x[some], y[some])
        pasted = (beyond * (chance(count, 0.7) / uniform(count, 0.02, 0.08))).clamp(max=1)
        windows.lerp_(_lit_like(windows, surround), pasted)

    def _add_heads(self, windows: Tensor, probability: float) -> None:
        """Put somebody else's head in front, below or to one side."""
        some = some_of(len(windows), probability)
        count, (u, v) = len(some), axes(self.view.side)
        angle, distance = uniform(count, -2.2, 2.2), uniform(count, 0.5, 0.9)
        zoom = uniform(count, 0.8, 1.15) * self.view.span
        x, y = (u - distance * angle.sin()) * zoom, (v - 1.3 * distance * angle.cos()) * zoom
        cover = (14 * (1 - _from_head(x, y)) + 0.5).clamp(0, 1)
        behind = windows[some]
        windows[some] = torch.lerp(behind, _lit_like(behind, self._any_heads(x, y)), cover)


def _from_head(x: Tensor, y: Tensor) -> Tensor:
    """For places in a face's square: 0 in the middle of a usual head, and 1 on its outline."""
    return ((x / 0.37).square() + ((y + 0.1) / 0.53).square()).sqrt()


def _lit_like(windows: Tensor, pasted: Tensor) -> Tensor:
    return pasted * ((mean(windows) + 8) / (mean(pasted) + 8)) ** uniform(len(pasted), 0.2, 1)
