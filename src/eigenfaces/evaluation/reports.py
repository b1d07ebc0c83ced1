"""What the report of each experiment shows."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageOps

from .._utils.text import shown_name
from ..detection.result import Detection
from ..draw import drawing
from ..io.images import describe, load_image
from ..io.sources import Entry
from ..spaces.base import AXIS_NAMES, Space
from ..spaces.display import grey_picture, sheet
from .boxes import Box, match_boxes
from .page import Page
from .plots import plot
from .trials import Claim, Mistake, Row, accuracy_of, axis_name, components_of

_MOST_LINES = 6
_MOST_EIGENFACES = 23
_MOST_MISTAKES = 60
_MOST_PHOTOS = 24
_FACE_HEIGHT = 110


def recognition_page(
    rows: Sequence[Row],
    mistakes: Mapping[int, Sequence[Mistake]],
    space: Space | None,
    probes: Sequence[Entry],
) -> Page:
    best = max(range(len(rows)), key=lambda i: (rows[i]["correct"], -rows[i]["components"]))
    count, total = rows[best]["components"], rows[best]["total"]
    setting, axes = _setting(rows[best]), f"{axis_name(rows[best])}s"
    page = Page("Recognition")
    page.paragraph(
        f"{rows[best]['correct']} of {total} probes ({rows[best]['correct'] / total:.1%}) get the "
        f"right name with {setting}."
    )
    _describe_space(page, space, probes)

    page.section("Correct answers")
    rows = sorted(rows, key=lambda row: row["components"])
    by_count = {"": ([row["components"] for row in rows], [row["correct"] for row in rows])}
    by_rank = {
        _setting(row): (range(1, len(row["cumulative"]) + 1), row["cumulative"])
        for row in _some(rows)
    }
    page.figures(
        [
            (
                plot(by_count, axes, f"correct of {total}"),
                f"Against the number of {axes}",
            ),
            (plot(by_rank, "names allowed", f"correct of {total}"), "The cumulative match curve"),
        ]
    )
    page.table(
        [axes.capitalize(), "Correct", "Share"],
        [(row["components"], row["correct"], f"{row['correct'] / total:.1%}") for row in rows],
    )

    worst = sorted(mistakes[best], key=lambda miss: -miss.rank)[:_MOST_MISTAKES]
    shown = f"The {len(worst)} worst. " if len(worst) < len(mistakes[best]) else ""
    legend = "The probe beside the face that it was taken for, then beside the right person."
    page.section(
        f"Mistakes with {setting}", shown + legend + _below(space) if worst else "There are none."
    )
    page.figures(
        (
            _pairs([nearest, right], count),
            f"{shown_name(nearest.probe.name)} taken for {shown_name(nearest.enrolled.name)} at "
            f"distance {nearest.distance:.6g}; the right answer has rank {rank}, at "
            f"{right.distance:.6g} ({describe(nearest.probe.picture)})",
        )
        for nearest, right, rank in worst
    )
    return page


def verification_page(
    rows: Sequence[Row],
    suspects: Mapping[int, Sequence[Claim]],
    space: Space | None,
    probes: Sequence[Entry],
) -> Page:
    best = min(rows, key=lambda row: row["equal_error_rate"])
    page = Page("Verification")
    page.paragraph(
        f"The equal error rate is {best['equal_error_rate']:.1%} with {_setting(best)}, over "
        f"{best['genuine']:,} genuine claims and {best['impostor']:,} by impostors."
        + (f" The accuracy on the pairs is {accuracy_of(best)}." if "accuracy" in best else "")
    )
    _describe_space(page, space, probes)

    page.section("False accepts and false rejects")
    curve = best["curve"]
    by_threshold = {
        "false accepts": (curve["threshold"], curve["false_accept_rate"]),
        "false rejects": (curve["threshold"], curve["false_reject_rate"]),
    }
    trade = {
        _setting(row): (row["curve"]["false_accept_rate"], row["curve"]["false_reject_rate"])
        for row in _some(rows)
    }
    span = (0.5 / best["impostor"], 1)
    page.figures(
        [
            (plot(by_threshold, "threshold", "rate"), f"At each threshold, with {_setting(best)}"),
            (
                plot(trade, "false-accept rate", "false-reject rate", xscale="log", xlim=span),
                "One against the other",
            ),
        ]
    )
    page.table(
        [
            f"{axis_name(best).capitalize()}s",
            "Equal error rate",
            "Threshold",
            "False accepts",
            "False rejects",
        ],
        [
            (
                row["components"],
                f"{row['equal_error_rate']:.1%}",
                f"{point['threshold']:.6g}",
                f"{point['false_accepts']} ({point['false_accept_rate']:.1%})",
                f"{point['false_rejects']} ({point['false_reject_rate']:.1%})",
            )
            for row in rows
            for point in (*row["thresholds"], row["wanted"])
        ],
    )

    threshold = best["equal_error_threshold"]
    wrong = [c for c in suspects[rows.index(best)] if (c.distance <= threshold) != c.is_genuine]
    legend = (
        f"At the equal-error threshold of {threshold:.6g}, with {_setting(best)}. Each probe is "
        f"beside the nearest picture of the person that it claims to be.{_below(space)}"
    )
    for sort, is_genuine in (("accepts", False), ("rejects", True)):
        claims = [claim for claim in wrong if claim.is_genuine == is_genuine]
        page.section(f"The worst false {sort}", legend if claims else "There are none.")
        page.figures(
            (
                _pairs([claim], best["components"]),
                f"{shown_name(claim.probe.name)} as {shown_name(claim.enrolled.name)} at distance "
                f"{claim.distance:.6g} ({describe(claim.probe.picture)})",
            )
            for claim in claims
        )
    return page


def detection_page(
    rows: Sequence[Row],
    found: Sequence[Mapping[str, Sequence[Detection]]],
    boxes: Mapping[str, Sequence[Box]],
    cut: float,
    space: Space | None,
) -> Page:
    best = max(range(len(rows)), key=lambda i: rows[i]["average_precision"])
    row = rows[best]
    page = Page("Detection")
    page.paragraph(
        f"{row['found']} of {row['total']} faces are found in {row['photos']} photos by "
        f"{_setting(row)}, with {row['false']} false boxes and an average precision of "
        f"{row['average_precision']:.3f}."
    )
    _describe_space(page, space, [])

    page.section("Precision and recall")
    curves = {_setting(r): (r["curve"]["recall"], r["curve"]["precision"]) for r in _some(rows)}
    figure = plot(curves, "recall", "precision", xlim=(0, 1.02), ylim=(0, 1.02))
    page.figures([(figure, "As the cut on the score falls")])
    measures = ("precision", "recall", "average_precision")
    page.table(
        ["Search", "Found", "False", "Precision", "Recall", "AP"],
        [(_setting(r), r["found"], r["false"], *(f"{r[m]:.3f}" for m in measures)) for r in rows],
    )

    outcomes = []
    for photo, candidates in found[best].items():
        faces = [face for face in candidates if face.score >= cut]
        verdicts = match_boxes(faces, boxes[photo])
        missed = sum(not box.ignore for box in boxes[photo]) - verdicts.count(True)
        outcomes.append((missed, verdicts.count(False), photo, faces))
    outcomes.sort(key=lambda outcome: -outcome[0] - outcome[1])
    page.section("Marked photos", "Those with the most mistakes come first.")
    page.figures(
        (_marked(photo, faces), f"{photo}: {missed} missed, {false} false")
        for missed, false, photo, faces in outcomes[:_MOST_PHOTOS]
    )
    return page


def _describe_space(page: Page, space: Space | None, faces: Sequence[Entry]) -> None:
    if space is None:
        return
    page.section("The face space", f"A {space._KIND} of {space.size[0]}×{space.size[1]} pixels.")
    if (basis := space._basis()) is None:
        return
    tiles = [basis.mean, *basis.eigenfaces[:_MOST_EIGENFACES]]
    name = AXIS_NAMES[space._METHOD]
    spectrum = {"": (range(1, len(basis.eigenvalues) + 1), basis.eigenvalues)}
    page.figures(
        [
            (sheet(tiles, 6, 75), f"The mean face, then the first {name}s"),
            (plot(spectrum, name, "variance", yscale="log"), "The spectrum"),
        ]
    )
    if space._RECONSTRUCTS and faces:
        counts = sorted({round(k) for k in np.geomspace(1, space.n_components, 5)})
        tiles = []
        for entry in faces[:: max(len(faces) // 4, 1)][:4]:
            tiles.append(space._cut_subject(entry.picture, cropped=True))
            coefficients = space._coefficients(tiles[-1][None])
            tiles += [space._reconstruct(coefficients[:, :count])[0] for count in counts]
        page.section("Reconstructions")
        caption = f"Probes, rebuilt from {', '.join(map(str, counts))} eigenfaces"
        page.figures([(sheet(tiles, len(counts) + 1), caption)])


def _setting(row: Row) -> str:
    if row["components"] is None:
        return "the learned detector"
    return components_of(row) + (f", {row['penalty']}" if "penalty" in row else "")


def _some(rows: Sequence[Row]) -> list[Row]:
    return [rows[i] for i in sorted({round(x) for x in np.linspace(0, len(rows) - 1, _MOST_LINES)})]


def _below(space: Space | None) -> str:
    if space is not None and space._RECONSTRUCTS:
        return " Below each face is its reconstruction, which is all that the space sees of it."
    return " This kind of space gives no reconstructions."


def _pairs(claims: Sequence[Claim], count: int) -> Image.Image:
    """Each claim's two pictures, over their reconstructions if the space gives any."""
    space, width = claims[0].space, round(0.85 * _FACE_HEIGHT)
    pair_width, row_height = 2 * width + 20, _FACE_HEIGHT + 4
    size = len(claims) * pair_width - 16, (1 + space._RECONSTRUCTS) * row_height - 4
    strip = Image.new("RGB", size, "white")
    for i, claim in enumerate(claims):
        for j, (picture, _) in enumerate((claim.probe, claim.enrolled)):
            left = i * pair_width + j * (width + 4)
            face = ImageOps.contain(load_image(picture), (width, _FACE_HEIGHT))
            strip.paste(face, (left, 0))
            if space._RECONSTRUCTS:
                coefficients = space._coefficients(space._cut_subject(picture, True)[None])
                rebuilt = grey_picture(space._reconstruct(coefficients[:, :count])[0])
                strip.paste(rebuilt.resize(face.size), (left, row_height))
    return strip


def _marked(photo: str, faces: Sequence[Detection]) -> Image.Image:
    image = load_image(photo)
    small = ImageOps.contain(image, (470, 470))
    zoom = small.width / image.width
    boxes = np.rint(np.reshape([face[:4] for face in faces], (-1, 4)) * zoom).astype(int)
    return drawing.mark(small, [Detection(*box) for box in boxes.tolist()])
