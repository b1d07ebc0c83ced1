"""How many of the labelled faces a search finds, and how much else."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from .._utils.progress import track
from .._utils.types import Path
from ..albums.batch import map_photos
from ..detection.cascade import Detector
from ..detection.result import Detection
from ..detection.scores import WEAKEST_SCORE
from ..search.find import Search
from ..search.textbook import TextbookDetector
from ..spaces.pixels import PENALTIES, FaceSpace
from .boxes import Box, match_boxes, read_boxes
from .trials import Counts, Row, check_report, listed_counts


def evaluate_detection(
    labels: Path,
    space: FaceSpace | Detector | None = None,
    n_components: Counts = None,
    *,
    penalties: Iterable[str] | None = None,
    n: int | None = None,
    scales: Sequence[float] | None = None,
    min_size: float | None = None,
    report: Path | None = None,
) -> list[Row]:
    """Search the photos of a faces.csv, and score the result.

    Parameters
    ----------
    labels : path
        A CSV file with the columns file, x, y, width, height and, optionally, ignore.
    space, n, scales, min_size
        As for `find_faces`.
    n_components, penalties
        With a face space: the settings to try. By default, ten eigenfaces with each penalty.
    report : path, optional
        Write an HTML page too. Needs the `report` extra.

    Returns
    -------
    list of dict
        For each setting: `penalty`, `components`, `average_precision` and `curve` (over scores
        from 0.02), and `found`, `false`, `total`, `precision` and `recall` for what `find_faces`
        returns by default.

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
    >>> ef.mark(photo, []).save("photo.png")
    >>> with open("faces.csv", "w") as file:
    ...     print("file,x,y,width,height", "photo.png,175,70,100,100", sep="\\n", file=file)
    >>> (row,) = ef.evaluate_detection("faces.csv")
    >>> row["found"], row["false"]
    (1, 0)
    """
    boxes = read_boxes(labels)
    check_report(report, [labels, *boxes])
    scanned = None if isinstance(space, Detector) else space
    takes_all = scanned is not None and n is not None
    if penalties is None:
        tried: Sequence[str | None] = [None] if scanned is None else PENALTIES
    else:
        tried = [penalties] if isinstance(penalties, str) else list(penalties)
    counts: Sequence[int | None] = listed_counts(n_components) or [None]
    searches = [
        Search(
            space,
            n,
            min_size=min_size,
            min_score=None if takes_all else WEAKEST_SCORE,
            scales=scales,
            penalty=penalty,
            n_components=count,
        )
        for count in counts
        for penalty in tried
    ]
    found: list[dict[str, list[Detection]]] = [{} for _ in searches]
    results = map_photos(lambda photo: [search(photo) for search in searches], list(boxes))
    for photo, lists, error in track(results, "photos", len(boxes)):
        if error:
            raise error
        for by_photo, faces in zip(found, lists, strict=True):
            by_photo[str(photo)] = faces

    cut = 0 if takes_all else 0.5
    rows = []
    for search, by_photo in zip(searches, found, strict=True):
        setting: Row = {"penalty": None, "components": None}
        if isinstance(search.detector, TextbookDetector):
            setting = {
                "penalty": search.detector.penalty,
                "components": search.detector.n_components,
            }
        rows.append(setting | score_detections(by_photo, boxes, cut))
    if report is not None:
        from .reports import detection_page

        detection_page(rows, found, boxes, cut, scanned).save(report)
    return rows


def score_detections(
    found: Mapping[str, Sequence[Detection]], boxes: Mapping[str, Sequence[Box]], cut: float = 0.5
) -> Row:
    """Score any detector's faces, listed best first for each photo."""
    judged = [
        (face.score, verdict)
        for photo, faces in found.items()
        for face, verdict in zip(faces, match_boxes(faces, boxes[photo]), strict=True)
        if verdict is not None
    ]
    judged.sort(key=lambda pair: -pair[0])
    scores, hits = np.array(judged, float).reshape(-1, 2).T
    total = sum(not box.ignore for labels in boxes.values() for box in labels)
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    kept, right = int((scores >= cut).sum()), int(hits[scores >= cut].sum())
    return {
        "found": right,
        "false": kept - right,
        "total": total,
        "photos": len(boxes),
        "precision": right / kept if kept else 0.0,
        "recall": right / total,
        "average_precision": float(precision[hits == 1].sum() / total),
        "curve": {
            "score": scores[hits == 1].tolist(),
            "precision": precision[hits == 1].tolist(),
            "recall": (hits.cumsum()[hits == 1] / total).tolist(),
        },
    }
