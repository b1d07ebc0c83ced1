"""Trains the stages one after another, each on what fools those before it."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from eigenfaces._utils.types import Array
from eigenfaces.detection.cascade import Detector
from eigenfaces.detection.network import Network
from eigenfaces.detection.result import Detection
from eigenfaces.detection.stages import Stage

from ..checkpoints import save
from ..optimiser import best_device
from .calibration import calibrated, extended
from .learning import BATCH, Learner, trimmed
from .mining import Hunt, Miners, erased, hidden_faces
from .plans import CROWDS, PLANS, Plan
from .portraits import Portraits
from .quantisation import quantised
from .scenes import SceneMaker
from .windows import WindowMaker

_USUAL_WINDOWS = 1500  # of each kind, to show the range of a stage's activations
_HELD_OUT = 8  # one background in this many is kept for choosing cuts
_TRIAL_PHOTOS, _QUICK_TRIAL_PHOTOS = 2500, 200  # made of those: for the scores, and for a cut
_MOST_MINING = 2  # efforts: beyond it, the scenes only repeat themselves
_KEPT_BYTES = 2**30  # of non-faces from earlier rounds, for each effort
_CHECKPOINT_SECONDS = 300


@dataclasses.dataclass
class Progress:
    """All that a training needs to go on."""

    random: np.random.Generator
    stages: list[Stage] = dataclasses.field(default_factory=list)
    hidden_faces: list[tuple[int, Detection]] = dataclasses.field(default_factory=list)
    hunters: list[Stage] = dataclasses.field(default_factory=list)  # they mine the next round
    learner: Learner | None = None
    rounds: int = 0  # that the learner has had


class Training:
    """One run, which resumes from its checkpoint if there is one."""

    def __init__(
        self,
        portraits: Portraits,
        backgrounds: Sequence[Array],
        effort: float,
        batch: int,
        seed: int,
        checkpoint: Path | None,
    ) -> None:
        self.portraits, self.effort, self.batch, self.seed = portraits, effort, batch, seed
        self.held_out = backgrounds[::_HELD_OUT]
        self.seen = [photo for i, photo in enumerate(backgrounds) if i % _HELD_OUT]
        self.checkpoint, self.progress = checkpoint, Progress(np.random.default_rng([seed, 1]))
        if checkpoint and checkpoint.exists():
            self.progress = torch.load(checkpoint, weights_only=False)

    def run(self, say: Callable[[str], None]) -> Detector:
        saved, trial = time.monotonic(), self._trial(_QUICK_TRIAL_PHOTOS)
        for number in range(len(self.progress.stages), len(PLANS)):
            for loss in self._rounds(PLANS[number], trial):
                say(f"stage {number + 1}: loss {loss:.3f}")
                is_due = time.monotonic() > saved + _CHECKPOINT_SECONDS
                if self.checkpoint and (is_due or not self.progress.learner):
                    save(self.progress, self.checkpoint)
                    saved = time.monotonic()
        return calibrated(self._finished(), self._trial(_TRIAL_PHOTOS))

    def _trial(self, most: int) -> list[Array]:
        """Photos without faces that no stage has seen."""
        scenes = SceneMaker(self.held_out, self.portraits, np.random.default_rng([self.seed, 0]))
        count = min(max(round(_TRIAL_PHOTOS * self.effort), 20), most)
        return [scenes.background(varied=False) for _ in range(count)]

    def _rounds(self, plan: Plan, trial: Sequence[Array]) -> Iterator[float]:
        """Mine non-faces and learn from them, and give each round's loss. The last adds a stage."""
        progress, rounds = self.progress, len(plan.megapixels)
        steps = max(round(plan.steps / rounds * self.effort * BATCH / self.batch), 10)
        earlier = plan.first_hunters(progress.stages)
        backgrounds = erased(self.seen, progress.hidden_faces)
        with Miners(backgrounds, self.portraits) as miners, best_device():
            maker = WindowMaker(self.portraits, plan.view)
            if progress.learner is None:
                torch.manual_seed(progress.random.integers(2**63))
                progress.learner = Learner(
                    plan.layers, maker, steps * rounds, self.batch, sweeps=not earlier
                )
                progress.hunters, progress.rounds = earlier, 0
            while learner := progress.learner:
                torch.manual_seed(progress.random.integers(2**63))
                hunt = Hunt(progress.hunters, plan.view, plan.crowds)
                megapixels = plan.megapixels[progress.rounds] * min(self.effort, _MOST_MINING)
                others = miners.catch(hunt, megapixels, progress.random)
                learner.add(others, _KEPT_BYTES * max(self.effort, 1))
                loss = learner.learn(maker, steps)
                progress.rounds += 1
                if progress.rounds == rounds:
                    self._add(learner.stage(True), plan, trial)
                elif not plan.judges_weak:
                    # A stage must be shown the windows that it saw, not the ones it would move to.
                    unmoving = learner.stage(False)
                    progress.hunters = extended(earlier, unmoving, trial, 2 * plan.passed)
                yield loss

    def _add(self, stage: Stage, plan: Plan, trial: Sequence[Array]) -> None:
        progress = self.progress
        progress.stages = extended(progress.stages, stage, trial, plan.passed)
        progress.learner = None
        if plan is PLANS[-2]:
            progress.hidden_faces = hidden_faces(progress.stages, self.seen)

    def _finished(self) -> list[Stage]:
        """The stages, each quantised on faces and on the non-faces that reach it."""
        progress, stages = self.progress, []
        torch.manual_seed(progress.random.integers(2**63))
        backgrounds = erased(self.seen, progress.hidden_faces)
        scenes = SceneMaker(backgrounds, self.portraits, progress.random)
        for plan, stage in zip(PLANS, progress.stages, strict=True):
            maker = WindowMaker(self.portraits, plan.view)
            megapixels = plan.megapixels[0] * min(self.effort, 1) / 10
            others = torch.as_tensor(Hunt(stages, plan.view, CROWDS).catch(scenes, megapixels))
            others = trimmed(others[torch.randperm(len(others))[:_USUAL_WINDOWS]])
            windows, _ = maker.batch(maker.choose(len(others)), others)
            # Rounding what the first layer gives would do more harm than all other rounding.
            network = quantised(stage.network, windows, first=2 if plan.judges_weak else 1)
            stages.append(stage._replace(network=network))
        stages[-1] = _enlarging(stages[-1], self.portraits.reported)
        return stages


def _enlarging(stage: Stage, factor: float) -> Stage:
    """The stage, giving squares that many times larger."""
    *layers, last = stage.network.layers
    bias = last.bias.copy()
    bias[3] += math.log(factor)
    layers.append(last._replace(bias=bias))
    return stage._replace(network=Network(layers, stage.network.window, stage.network.noise))
