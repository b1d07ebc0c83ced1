"""Teaches one stage to tell faces from the non-faces that have been mined for it."""

import itertools
import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from eigenfaces._utils.types import Array
from eigenfaces.detection.stages import Stage

from ..networks import Conv, ConvNet
from ..optimiser import Optimiser, mixed_precision
from .networks import OUTPUTS, SweepNetwork
from .windows import WindowMaker

BATCH = 384  # windows a step, for which the plans count their steps
MARGIN = 1  # pixels kept around a non-face, so that it is seldom shown twice in the same place
_FACE_SHARE = 0.46  # of a batch
_UNITS = 1, 0.2, 0.2, 0.2, 0.2  # make the corrections about as large as the logit
_CORRECTION_WEIGHTS = 1.2, 1.2, 0.8, 0.5
_DRAWN_AT_ONCE = 100  # batches
# Batches made at once: a processor must keep them in its cache, and a GPU must be kept busy.
_MADE_AT_ONCE = {"cpu": 1, "cuda": 4}


def trimmed(others: Tensor) -> Tensor:
    """Mined windows less their margin, of which chance decides how much is on each side."""
    side, (top, left) = others.shape[-1] - 2 * MARGIN, torch.randint(2 * MARGIN + 1, (2,)).tolist()
    return others[:, top : top + side, left : left + side].float()


class Learner:
    """Shows a stage most often the windows that it gets wrong. Works on the default device."""

    def __init__(
        self, layers: Sequence[Conv], maker: WindowMaker, steps: int, batch: int, sweeps: bool
    ) -> None:
        self.done, self.batch, self.span, side = 0, batch, maker.view.span, maker.view.side
        if sweeps:
            faces, _ = maker.batch(maker.choose(4000), torch.full((6, side, side), 128.0))
            self.network = SweepNetwork(layers, faces)
        else:
            self.network = ConvNet(side, layers, OUTPUTS, noise=maker.view.noise)
        # A larger batch has less of the noise that keeps a network from overfitting.
        decay = 0.025 * math.sqrt(batch / BATCH)
        self.optimiser = Optimiser(self.network, steps, rate=0.015, decay=decay)
        self.units = torch.tensor(_UNITS)
        self.correction_weights = torch.tensor(_CORRECTION_WEIGHTS)
        self.others = torch.empty(0, side + 2 * MARGIN, side + 2 * MARGIN, dtype=torch.uint8)
        self.mistaken = torch.empty(0)
        self.missed = torch.full((len(maker.weights),), 0.1)

    def stage(self, corrects: bool) -> Stage:
        """What it has learned, with a cut that passes everything."""
        if corrects:
            network = self.network.exported(self.units.diag(), torch.zeros(OUTPUTS))
        else:
            logit, _, _, log_size, _ = torch.eye(OUTPUTS)
            network = self.network.exported(logit.diag(), -math.log(self.span) * log_size)
        return Stage(network, -20, self.span)

    def add(self, others: Array, kept_bytes: float) -> None:
        """Add non-faces, and forget the easiest of the earlier ones if there are too many."""
        hardest = self.mistaken.argsort(descending=True)[: int(kept_bytes / others[0].size)]
        kept = hardest.sort().values
        self.others = torch.cat([self.others[kept], torch.as_tensor(others)])
        self.mistaken = torch.cat([self.mistaken[kept], torch.full((len(others),), 0.25)])

    def learn(self, maker: WindowMaker, steps: int) -> float:
        """Take that many steps, and return the recent loss."""
        lessons = itertools.islice(self._lessons(maker), steps)
        return float(torch.stack([self._step(*lesson) for lesson in lessons][-100:]).mean())

    def _lessons(self, maker: WindowMaker) -> Iterator[tuple[Tensor, ...]]:
        """Endless arguments for `_step`."""
        at_once = _MADE_AT_ONCE[self.others.device.type]
        draws, face_count = _DRAWN_AT_ONCE // at_once, round(_FACE_SHARE * self.batch)
        while True:
            # What is taken for a face beyond doubt may well be one.
            chances = torch.where(self.mistaken > 0.95, 0.08, self.mistaken.clamp(0.015, 0.35))
            other_count = _DRAWN_AT_ONCE * (self.batch - face_count)
            all_others = torch.multinomial(chances.double(), other_count, True)
            all_faces = maker.choose(_DRAWN_AT_ONCE * face_count, self.missed.clamp(0.06, 0.2))
            for faces, others in zip(all_faces.chunk(draws), all_others.chunk(draws), strict=True):
                windows, corrections = maker.batch(faces, trimmed(self.others[others]))
                for i in range(at_once):
                    yield tuple(part[i::at_once] for part in (faces, others, windows, corrections))

    def _step(self, faces: Tensor, others: Tensor, windows: Tensor, corrections: Tensor) -> Tensor:
        with mixed_precision(windows.device):
            outputs = self.network(windows) * self.units
        is_face = (torch.arange(len(windows)) < len(faces)).float()
        loss = functional.binary_cross_entropy_with_logits(outputs[:, 0], is_face)
        misses = functional.smooth_l1_loss(
            outputs[: len(faces), 1:], corrections, beta=0.04, reduction="none"
        )
        (loss + (misses.mean(dim=0) * self.correction_weights).sum()).backward()
        self.optimiser.step(self.done)
        self.done += 1
        beliefs = outputs[:, 0].detach().sigmoid()
        self.mistaken[others] = beliefs[len(faces) :]
        self.missed[faces] = (self.missed[faces] + 1 - beliefs[: len(faces)]) / 2
        return loss.detach()
