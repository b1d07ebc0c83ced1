"""The bundled detector and its peers on the labelled photos."""

from pathlib import Path

import numpy as np

import eigenfaces as ef
from eigenfaces.detection.scores import WEAKEST_SCORE
from eigenfaces.evaluation.boxes import Box, match_boxes, read_boxes
from eigenfaces.evaluation.detection import score_detections
from eigenfaces.io.images import load_grey, load_image
from training import datasets

from . import peers
from .harness import heading, row
from .inputs import DATA

SETS = ("cmu-mit", "wider", "class")
DETECTORS = {
    "eigenfaces": lambda photo: ef.find_faces(photo, min_score=WEAKEST_SCORE),
    "YuNet": lambda photo: peers.yunet(
        np.array(load_image(photo).convert("RGB"))[..., ::-1].copy(), 0.1
    ),
    "Haar": lambda photo: peers.haar(load_grey(photo)),
}


def run(folder: Path) -> None:
    heading("Set", "Photos", *(f"AP, {name}" for name in DETECTORS), "Recall at 0.5", "False boxes")
    for name in SETS:
        boxes = read_boxes(DATA / name / "faces.csv")
        scores = [
            score_detections({photo: find(photo) for photo in boxes}, boxes)
            for find in DETECTORS.values()
        ]
        precisions = (f"{score['average_precision']:.3f}" for score in scores)
        row(name, len(boxes), *precisions, f"{scores[0]['recall']:.1%}", scores[0]["false"])

    print()
    faces, groups = datasets.fairface(DATA / "fairface-val.zip")
    heading("FairFace group", "Faces", "Recall, edges repeated", "Recall, black border")
    for group in sorted(set(groups)):
        own = faces[np.array(groups) == group]
        recalls = [
            np.mean(
                [
                    True in match_boxes(ef.find_faces(np.pad(f, 24, mode)), [Box(24, 24, 48, 48)])
                    for f in own
                ]
            )
            for mode in ("edge", "constant")
        ]
        row(group.replace("_", " "), len(own), *(f"{recall:.1%}" for recall in recalls))
