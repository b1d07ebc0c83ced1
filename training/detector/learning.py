"""Teaches one stage to tell faces from the non-faces that have been mined for it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from eigenfaces.detection.stages import Stage

from ..networks import Conv, ConvNet
from ..optimiser import Optimiser, mixed_precision
from .networks import OUTPUTS, SweepNetwork
from .windows import WindowMaker

FACES_PER_BATCH, OTHERS_PER_BATCH = 176, 208
MARGIN = 1  # pixels kept around a non-face, so that it is seldom shown twice in the same place
_UNITS = torch.tensor([1, 0.2, 0.2, 0.2, 0.2])  # make the corrections about as large as the logit
_CORRECTION_WEIGHTS = torch.tensor([1.2, 1.2, 0.8, 0.5])
_DRAWN_AT_ONCE = 100  # batches
_KEPT_BYTES = 2**30  # of non-faces from earlier rounds


def trimmed(others: Tensor) -> Tensor:
    """Mined windows less their margin, of which chance decides how much is on each side."""
    side, (top, left) = others.shape[-1] - 2 * MARGIN, torch.randint(2 * MARGIN + 1, (2,)).tolist()
    return others[:, top : top + side, left : left + side].float()


class Learner:
    """Shows a stage most often the windows that it gets wrong."""

    def __init__(
        self, layers: Sequence[Conv], maker: WindowMaker, steps: int, sweeps: bool
    ) -> None:
        self.done, self.span, side = 0, maker.view.span, maker.view.side
        if sweeps:
            faces, _ = maker.batch(maker.choose(4000), torch.full((6, side, side), 128.0))
            self.network = SweepNetwork(layers, faces)
        else:
            self.network = ConvNet(side, layers, OUTPUTS, noise=maker.view.noise)
        self.optimiser = Optimiser(self.network, steps, rate=0.015, decay=0.025)
        self.others = torch.empty(0, side + 2 * MARGIN, side + 2 * MARGIN, dtype=torch.uint8)
        self.mistaken = torch.empty(0)
        self.missed = torch.full((len(maker.weights),), 0.1)

    def stage(self, corrects: bool) -> Stage:
        """What it has learned, with a cut that passes everything."""
        if corrects:
            network = self.network.exported(_UNITS.diag(), torch.zeros(OUTPUTS))
        else:
            logit, _, _, log_size, _ = torch.eye(OUTPUTS)
            network = self.network.exported(logit.diag(), -math.log(self.span) * log_size)
        return Stage(network, -20, self.span)

    def add(self, others: Tensor) -> None:
        """Add non-faces, and forget the easiest of the earlier ones if there are too many."""
        hardest = self.mistaken.argsort(descending=True)[: _KEPT_BYTES // others[0].numel()]
        kept = hardest.sort().values
        self.others = torch.cat([self.others[kept], others])
        self.mistaken = torch.cat([self.mistaken[kept], torch.full((len(others),), 0.25)])

    def learn(self, maker: WindowMaker, steps: int) -> float:
        """Take that many steps, and return the recent loss."""
        recent = 0.0
        for step in range(steps):
            if step % _DRAWN_AT_ONCE == 0:
                # What is taken for a face beyond doubt may well be one.
                chances = torch.where(self.mistaken > 0.95, 0.08, self.mistaken.clamp(0.015, 0.35))
                others = torch.multinomial(chances, _DRAWN_AT_ONCE * OTHERS_PER_BATCH, True)
                faces = maker.choose(_DRAWN_AT_ONCE * FACES_PER_BATCH, self.missed.clamp(0.06, 0.2))
                lessons = zip(
                    faces.split(FACES_PER_BATCH), others.split(OTHERS_PER_BATCH), strict=True
                )
            recent += 0.01 * (self._step(maker, *next(lessons)) - recent)
        return recent

    def _step(self, maker: WindowMaker, faces: Tensor, others: Tensor) -> float:
        windows, corrections = maker.batch(faces, trimmed(self.others[others]))
        with mixed_precision(windows.device):
            outputs = self.network(windows) * _UNITS
        is_face = (torch.arange(len(windows)) < len(faces)).float()
        loss = functional.binary_cross_entropy_with_logits(outputs[:, 0], is_face)
        misses = functional.smooth_l1_loss(
            outputs[: len(faces), 1:], corrections, beta=0.04, reduction="none"
        )
        (loss + (misses.mean(dim=0) * _CORRECTION_WEIGHTS).sum()).backward()
        self.optimiser.step(self.done)
        self.done += 1
        beliefs = outputs[:, 0].detach().sigmoid()
        self.mistaken[others] = beliefs[len(faces) :]
        self.missed[faces] = (self.missed[faces] + 1 - beliefs[: len(faces)]) / 2
        return loss.item()
