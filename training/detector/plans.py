"""The four stages: what each sees, its layers, and how long it learns."""

from collections.abc import Sequence
from typing import NamedTuple

from eigenfaces.detection.stages import Stage
from eigenfaces.detection.weak import SWEEP_SLACK

from ..networks import Conv, block, valid
from .calibration import slackened
from .windows import Jitter, View

# Shares of the scenes. To a judge of weak faces, part of a head looks much like a hidden face.
CROWDS, _FEW_CROWDS = 0.15, 0.04


class Plan(NamedTuple):
    """One stage's shape and schooling."""

    view: View
    layers: Sequence[Conv]
    steps: int
    megapixels: Sequence[int]  # searched for false faces before each round
    passed: float  # background windows a megapixel that the stage lets through
    judges_weak: bool = False  # whether the search for weak faces rests on its verdict

    @property
    def crowds(self) -> float:
        return _FEW_CROWDS if self.judges_weak else CROWDS

    def first_hunters(self, earlier: Sequence[Stage]) -> list[Stage]:
        """The stages that find its first non-faces."""
        if self.judges_weak:
            # It must learn from all that the weak search will bring it.
            sweep, sifter = slackened(earlier[:2])
            return [sweep._replace(cut=sweep.cut - SWEEP_SLACK), sifter]
        # They are loosened, to show this stage more kinds of non-face.
        return [stage._replace(cut=stage.cut - 0.3) for stage in earlier]


# Each stage places the face better for the next, which has less to learn the better it is placed.
PLANS = (
    Plan(
        View(18, 1, Jitter(0.125, 0.66, 1.1, 36, draws=1), hardship=0.15),
        [valid(6, 2, 16), valid(1, 1, 16), valid(3, 2, 32), valid(3, 1, 32), valid(1, 1, 32)],
        24000,
        (15, 120, 200, 200),
        1000,
    ),
    Plan(
        View(24, 0.95, Jitter(0.19, 0.7, 1.36, 30), hardship=0.3),
        [valid(6, 2, 16), valid(2, 2, 48), valid(3, 1, 64), valid(3, 1, 96)],
        22000,
        (150, 400, 500, 500),
        130,
    ),
    Plan(
        View(28, 0.92, Jitter(0.14, 0.76, 1.3, 22), hardship=0.5),
        [valid(6, 2, 16), valid(2, 2, 48), valid(3, 1, 64), *block(1, 96, 64), valid(3, 1, 96),
         valid(2, 1, 160)],
        16000,
        (320,) * 4,
        35,
        judges_weak=True,
    ),
    Plan(
        View(36, 0.85, Jitter(0.075, 0.79, 1.16, 13), hardship=1, enlarged=0.4, framed=0.05,
             noise=300),
        [valid(6, 2, 32), valid(2, 2, 64), valid(3, 1, 64), *block(3, 96, 64), valid(2, 2, 128),
         *block(3, 64, 128), *block(1, 256, 128), valid(3, 1, 256)],
        38500,
        (320,) * 11,
        12,
        judges_weak=True,
    ),
)  # fmt: skip
