"""Train the bundled recognizer. Run the same command again to resume."""

import argparse
import functools
from pathlib import Path

import torch

from ..checkpoints import save
from ..datasets import data_folder
from ..faces import SQUARE_TEMPLATE, load
from ..networks import ConvNet
from . import landmarks
from .background import finished
from .distillation import distil
from .teacher import Labeller

LANDMARK_STEPS, ROUNDS, SHARD = 5000, 96, 8192


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.recognizer", description=__doc__)
    option = functools.partial(parser.add_argument, type=Path, required=True)
    option("--teacher", metavar="PATH", help="the ONNX model that labels the faces")
    option("--checkpoints", metavar="FOLDER", help="one folder for each seed and effort")
    option("-o", "--output", metavar="FOLDER", help="for landmarks.npz and embedding.npz")
    parser.add_argument("--effort", type=float, default=1, help="scales the steps (default 1)")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not options.teacher.is_file():
        parser.error(f"{options.teacher}: no such file")
    if not options.effort > 0 or options.seed < 0:
        parser.error("give an effort above 0, and a seed from 0")
    data, folder, seed = data_folder(), options.checkpoints, options.seed
    for needed in (folder, options.output):
        needed.mkdir(parents=True, exist_ok=True)
    steps, rounds = (max(round(n * options.effort), 1) for n in (LANDMARK_STEPS, ROUNDS))
    say = functools.partial(print, flush=True)

    faces, kept = load(data), folder / "landmarks.pt"
    if not kept.exists():
        save(landmarks.train(faces, steps, seed, say).state_dict(), kept)
    marker = ConvNet(landmarks.WINDOW, landmarks.LAYERS, 2 * len(SQUARE_TEMPLATE))
    marker.load_state_dict(torch.load(kept))
    aligner = landmarks.exported(marker.eval())
    labeller = Labeller(data, options.teacher, folder, SHARD, seed)
    space = finished(distil(labeller, rounds, folder / "embedding.pt", say), aligner, faces, seed)
    aligner.save(options.output / "landmarks.npz")
    space.save(options.output / "embedding.npz")
    say(f"wrote landmarks.npz and embedding.npz in {options.output}")


if __name__ == "__main__":
    main()
