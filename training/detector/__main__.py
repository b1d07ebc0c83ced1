"""Train a detector: from the public sets, or from your own folders of crops and backgrounds.

python -m training.detector --checkpoint detector.pt -o detector.npz
python -m training.detector --faces crops/ --backgrounds scenes/ -o mine.npz
"""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from eigenfaces import EigenfacesError, InputError
from eigenfaces.io import writing
from eigenfaces.io.images import load_grey
from eigenfaces.io.sources import gather

from .. import datasets
from . import portraits
from .cascade import Training
from .learning import BATCH

QUICK = 0.15  # a few crops of one's own are soon learned

_started = time.monotonic()


def say(message: str) -> None:
    print(f"{time.monotonic() - _started:6.0f} s  {message}", file=sys.stderr, flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-o", "--output", required=True, help="the detector file to write")
    parser.add_argument("--faces", help="upright crops, framed alike (default: the public faces)")
    parser.add_argument("--backgrounds", help="photos without faces (default: the public scenes)")
    parser.add_argument(
        "--effort", type=float, help=f"scales the time taken (default 1; {QUICK} with --faces)"
    )
    parser.add_argument(
        "--batch", type=int, default=BATCH, help="windows a step; a GPU has room for thousands"
    )
    parser.add_argument("--checkpoint", type=Path, help="a file to resume from and to keep up")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    if options.batch < BATCH:
        parser.error(f"--batch must be at least {BATCH}")
    try:
        writing.check_replaceable(options.output)
        folder = options.backgrounds or datasets.data_folder() / "backgrounds"
        backgrounds = [load_grey(photo.picture) for photo in gather(folder)]
        if not options.backgrounds:
            backgrounds += datasets.scenes(datasets.data_folder() / "scenes.zip")
        if len(backgrounds) < 2:
            raise InputError(f"{folder}: give at least two backgrounds, since one is held out")
        if options.faces:
            faces = portraits.own(options.faces)
        else:
            faces = portraits.public(datasets.data_folder())
        effort = options.effort or (QUICK if options.faces else 1)
        training = Training(
            faces, backgrounds, effort, options.batch, options.seed, options.checkpoint
        )
        training.run(say).save(options.output)
    except (EigenfacesError, OSError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
