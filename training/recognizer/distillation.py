"""Teaches the embedding network to point where the teacher does."""

import collections
import itertools
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from ..checkpoints import save
from ..faces import SQUARE_CENTRE, lattice, sample
from ..networks import Conv, ConvNet, block
from ..optimiser import Optimiser, best_device, mixed_precision
from ..pictures import chance, normal_points, uniform
from .augment import cut_off, degraded
from .teacher import Labeller

WINDOW = 56
# The student sees this square of the teacher's frame, from brow to chin: tight crops hold no more.
CENTRE, SPAN = SQUARE_CENTRE, 88
DIMENSIONS = 256
LAYERS = (
    Conv(4, 2, 32),
    Conv(3, 2, 64),
    *block(3, 96, 64),
    Conv(3, 2, 128),
    *(block(3, 128, 128) + block(1, 384, 128)) * 3,
    Conv(3, 2, 256),
    *block(3, 256, 256),
    *block(1, 768, 256),
)
BATCH = 384
REUSE = 6  # how often a labelled face is shown, on average
_RECENT = 16  # batches are drawn from this many of the latest shards
_RATE, _DECAY = 0.02, 0.02


def windows_of(pictures: Tensor) -> Tensor:
    """The student's view of faces in the teacher's frame: a little misaligned, and degraded."""
    count = len(pictures)
    places = lattice(WINDOW) * (0.022 * normal_points(count)).exp() + 0.01 * normal_points(count)
    places = torch.where(chance(count, 0.5), -places.conj(), places)
    reach = [torch.complex(uniform(count, 0.3, 0.6), uniform(count, 0.3, 0.6)) for _ in range(2)]
    places = torch.where(chance(count, 0.1), cut_off(places, -reach[0], reach[1]), places)
    places = SPAN * places + CENTRE
    return degraded(sample(pictures, places))


def principal_axes(embeddings: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of the teacher's embeddings, and their first principal axes as columns."""
    return embeddings.mean(dim=0), torch.linalg.eigh(embeddings.T.cov())[1][:, -DIMENSIONS:]


def distil(
    labeller: Labeller, rounds: int, checkpoint: Path, say: Callable[[str], None]
) -> ConvNet:
    """Train for so many rounds of one new shard each, resuming from the checkpoint if any."""
    torch.manual_seed(labeller.seed)
    device, steps = best_device(), REUSE * labeller.size // BATCH
    network = ConvNet(WINDOW, LAYERS, DIMENSIONS).to(device)
    optimiser = Optimiser(network, rounds * steps, _RATE, _DECAY)
    done, axes = 0, None
    if checkpoint.exists():
        done, axes, state = torch.load(checkpoint, "cpu")
        optimiser.load_state_dict(state)
    if done == rounds:
        return network.cpu().eval()

    # The first round waits for a few shards, so that it does not learn one by heart.
    ahead = min(3, rounds)
    first = max(done + ahead - _RECENT, 0)
    shards = labeller.shards(range(first, rounds + ahead))
    recent = collections.deque(itertools.islice(shards, done + ahead - first), _RECENT)
    centre, basis = axes = axes or principal_axes(torch.cat([s.embeddings for s in recent]))
    for number, shard in enumerate(shards, done):
        recent.append(shard)
        torch.manual_seed(-(labeller.seed * 1_000_003 + number + 1))
        total = 0.0
        for step in range(number * steps, (number + 1) * steps):
            picks = [torch.randint(labeller.size, (BATCH // len(recent),)) for _ in recent]
            pictures = torch.cat([s.pictures[p] for s, p in zip(recent, picks, strict=True)])
            targets = torch.cat([s.embeddings[p] for s, p in zip(recent, picks, strict=True)])
            windows, targets = windows_of(pictures), (targets - centre) @ basis
            with mixed_precision(device):
                outputs = network(windows.to(device))
            cosine = functional.cosine_similarity(outputs.float(), targets.to(device)).mean()
            (1 - cosine).backward()
            optimiser.step(step)
            total += cosine.item()
        save((number + 1, axes, optimiser.state_dict()), checkpoint)
        labeller.path(number + ahead - _RECENT).unlink(missing_ok=True)
        say(f"round {number + 1} of {rounds}: cosine to the teacher {total / steps:.3f}")
    return network.cpu().eval()
