"""How often the nearest person is the right one."""

import collections

import numpy as np

from .._utils.types import Path, Size
from ..io.sources import Faces
from ..spaces.base import Space
from ..spaces.subspace import Recipe
from .trials import Counts, Mistake, Row, Trainer, check_report, files_of, label_of, make_splits


def evaluate_recognition(
    gallery: Faces,
    probes: Faces | None = None,
    n_components: Counts = None,
    *,
    space: Space | None = None,
    features: str = "pixels",
    size: Size | None = None,
    stretch: bool = True,
    method: str = "pca",
    distance: str | None = None,
    cropped: bool = False,
    folds: int = 5,
    seed: int = 0,
    report: Path | None = None,
) -> list[Row]:
    """Train on a gallery, enroll it, and recognize the probes.

    Parameters
    ----------
    gallery, probes : folder, list file, or iterable of files or (picture, name) pairs
        Without probes, the gallery is cross-validated: `folds` times, some of each person's
        pictures, drawn with `seed`, are kept out of both training and enrolment.
    n_components : int or iterable of int, optional
        One decomposition serves them all.
    space : FaceSpace or GradientSpace, optional
        Use this space, such as `Userbase().space`, the bundled one, and train none.
    features, size, stretch, method, distance
        How to train, as for `eigenfaces train`.
    cropped : bool
        Vouch that a picture is a face, even if the bundled space detects none.
    folds : int
        For cross-validation.
    seed : int
        For cross-validation.
    report : path, optional
        Write an HTML page too. Needs the `report` extra.

    Returns
    -------
    list of dict
        For each number of components: `components`, `method`, `correct`, `total`, `cumulative`
        (how many are right within 1, 2, ... names) and `mistakes` (`image`, `name`, `predicted`
        and its `distance`, and the right name's `rank` and `right_distance`).

    Raises
    ------
    InputError
        If the data or the settings do not allow the experiment.
    ImageError, MissingFileError
        If a picture cannot be read.
    MissingExtraError
        If a report is asked for without the `report` extra.

    Examples
    --------
    >>> gallery = [(face, str(i)) for i, face in enumerate(faces[:8])]
    >>> rows = ef.evaluate_recognition(gallery, gallery, n_components=[3, 7])
    >>> [(row["components"], row["correct"]) for row in rows]
    [(3, 8), (7, 8)]
    """
    recipe = Recipe(None, size, stretch, method, distance)
    trainer = Trainer(n_components, space, features, recipe, cropped)
    splits = make_splits(gallery, probes, folds, seed)
    check_report(report, files_of(splits, gallery, probes))
    mistakes: dict[int, list[Mistake]] = collections.defaultdict(list)
    people = 0
    for part in trainer.comparisons(splits):
        people = part.to_people.shape[1]
        wrong = np.flatnonzero(part.to_people.argmin(axis=1) != part.truth)
        truth, distances = part.truth[wrong, None], part.to_people[wrong]
        own = np.take_along_axis(distances, truth, axis=1)
        # As in `recognize`, a tie goes to whoever was enrolled first.
        ahead = (distances < own) | ((distances == own) & (np.arange(people) < truth))
        nearest, right = (
            part.claims(wrong, own) for own in (distances.argmin(axis=1), truth[:, 0])
        )
        places = (ahead.sum(axis=1) + 1).tolist()
        mistakes[part.row] += map(Mistake, nearest, right, places, strict=True)

    tested = [entry for split in splits for entry in split.probes]
    listed = splits[0].probes if probes is not None else tested
    labels = {id(entry): label_of(entry, number) for number, entry in enumerate(listed)}
    rows = []
    for row, setting in enumerate(trainer.rows()):
        ranks = np.bincount([miss.rank - 1 for miss in mistakes[row]], minlength=people)
        correct = len(tested) - len(mistakes[row])
        misses = [
            {
                "image": labels[id(nearest.probe)],
                "name": nearest.probe.name,
                "predicted": nearest.enrolled.name,
                "rank": rank,
                "distance": nearest.distance,
                "right_distance": right.distance,
            }
            for nearest, right, rank in mistakes[row]
        ]
        rows.append(
            {
                **setting,
                "correct": correct,
                "total": len(tested),
                "cumulative": (correct + ranks.cumsum()).tolist(),
                "mistakes": misses,
            }
        )
    if report is not None:
        from .reports import recognition_page

        recognition_page(rows, mistakes, trainer.first_space, tested).save(report)
    return rows
