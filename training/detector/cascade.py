"""Trains the stages one after another, each on what fools those before it."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from eigenfaces._utils.types import Array
from eigenfaces.detection.cascade import Detector
from eigenfaces.detection.network import Network
from eigenfaces.detection.stages import Stage
from eigenfaces.detection.weak import SWEEP_SLACK

from ..checkpoints import save
from ..networks import Conv, block, valid
from .calibration import calibrated, extended, slackened
from .learning import Learner, trimmed
from .mining import erase_faces, mine
from .portraits import Portraits
from .quantisation import quantised
from .scenes import CROWDS, SceneMaker
from .windows import Jitter, View, WindowMaker


class Plan(NamedTuple):
    """One stage's shape and schooling."""

    view: View
    layers: Sequence[Conv]
    steps: int
    megapixels: Sequence[int]  # searched for false faces before each round
    passed: float  # background windows a megapixel that the stage lets through
    judges_weak: bool = False  # whether the search for weak faces rests on its verdict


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
_FEW_CROWDS = 0.04  # part of a head looks much like a partly hidden face
_USUAL_WINDOWS = 1500  # of each kind, to show the range of a stage's activations
HELD_OUT = 8  # one background in this many is kept for choosing cuts


@dataclasses.dataclass
class Progress:
    """All that a training needs to go on."""

    random: np.random.Generator
    backgrounds: Sequence[Array]
    stages: list[Stage] = dataclasses.field(default_factory=list)
    hunters: list[Stage] = dataclasses.field(default_factory=list)  # they mine the next round
    learner: Learner | None = None
    rounds: int = 0  # that the learner has had


def train(
    portraits: Portraits,
    backgrounds: Sequence[Array],
    effort: float,
    seed: int,
    checkpoint: Path | None,
    say: Callable[[str], None],
) -> Detector:
    """Train, resuming from the checkpoint if there is one."""
    unseen = SceneMaker(backgrounds[::HELD_OUT], portraits, np.random.default_rng([seed, 0]))
    trial = [unseen.background(varied=False) for _ in range(max(round(2500 * effort), 20))]
    seen = [photo for i, photo in enumerate(backgrounds) if i % HELD_OUT]
    progress = Progress(np.random.default_rng([seed, 1]), seen)
    if checkpoint and checkpoint.exists():
        progress = torch.load(checkpoint, weights_only=False)
    for plan in PLANS[len(progress.stages) :]:
        maker, number = WindowMaker(portraits, plan.view), len(progress.stages) + 1
        while len(progress.stages) < number:
            loss = _train_round(progress, plan, maker, portraits, trial[:200], effort)
            say(f"stage {number}: loss {loss:.3f}")
            if checkpoint:
                save(progress, checkpoint)
    return calibrated(_finished(progress, portraits, effort), trial)


def _finished(progress: Progress, portraits: Portraits, effort: float) -> list[Stage]:
    """The stages, each quantised on faces and on the non-faces that reach it."""
    torch.manual_seed(progress.random.integers(2**63))
    scenes, stages = SceneMaker(progress.backgrounds, portraits, progress.random), []
    for plan, stage in zip(PLANS, progress.stages, strict=True):
        maker = WindowMaker(portraits, plan.view)
        others = mine(stages, scenes, plan.megapixels[0] * effort / 10, plan.view)
        others = trimmed(others[torch.randperm(len(others))[:_USUAL_WINDOWS]])
        windows, _ = maker.batch(maker.choose(len(others)), others)
        stages.append(stage._replace(network=quantised(stage.network, windows)))
    stages[-1] = _enlarging(stages[-1], portraits.reported)
    return stages


def _enlarging(stage: Stage, factor: float) -> Stage:
    """The stage, giving squares that many times larger."""
    *layers, last = stage.network.layers
    bias = last.bias.copy()
    bias[3] += math.log(factor)
    layers.append(last._replace(bias=bias))
    return stage._replace(network=Network(layers, stage.network.window, stage.network.noise))


def _train_round(
    progress: Progress,
    plan: Plan,
    maker: WindowMaker,
    portraits: Portraits,
    trial: Sequence[Array],
    effort: float,
) -> float:
    """Mine non-faces and learn from them. A plan's last round adds the stage."""
    torch.manual_seed(progress.random.integers(2**63))
    steps = max(round(plan.steps * effort / len(plan.megapixels)), 10)
    if plan.judges_weak:
        # It must learn from all that the weak search will bring it.
        sweep, sifter = slackened(progress.stages[:2])
        earlier, crowds = [sweep._replace(cut=sweep.cut - SWEEP_SLACK), sifter], _FEW_CROWDS
    else:
        # The earlier stages are loosened, to show this one more kinds of non-face.
        earlier, crowds = [stage._replace(cut=stage.cut - 0.3) for stage in progress.stages], CROWDS
    if progress.learner is None:
        progress.learner = Learner(plan.layers, maker, steps * len(plan.megapixels), not earlier)
        progress.hunters, progress.rounds = earlier, 0
    learner, megapixels = progress.learner, plan.megapixels[progress.rounds] * effort
    scenes = SceneMaker(progress.backgrounds, portraits, progress.random, crowds)
    learner.add(mine(progress.hunters, scenes, megapixels, plan.view))
    loss = learner.learn(maker, steps)
    progress.rounds += 1
    if progress.rounds == len(plan.megapixels):
        progress.stages = extended(progress.stages, learner.stage(True), trial, plan.passed)
        progress.learner = None
        if plan is PLANS[-2]:
            progress.backgrounds = erase_faces(progress.stages, progress.backgrounds)
    elif not plan.judges_weak:
        # A stage must be shown the windows that it saw, not the ones it would move to.
        progress.hunters = extended(earlier, learner.stage(False), trial, 2 * plan.passed)
    return loss
