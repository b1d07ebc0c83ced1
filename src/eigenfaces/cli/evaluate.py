"""The commands that run experiments. Each imports only its own."""

from argparse import Namespace
from typing import Any

from .._utils.text import shown_name
from ..errors import InputError
from ..evaluation.trials import accuracy_of, components_of
from ..io import stamps
from ..io.sources import Faces, gather_people
from ..spaces.kinds import bundled_space, load_space
from . import arguments, console, training


def recognition_arguments(parser: console.Parser) -> None:
    _add_trial(parser)
    _add_report(parser)


def recognition(options: Namespace) -> None:
    from ..evaluation.recognition import evaluate_recognition

    results = evaluate_recognition(*_faces(options), **_settings(options))
    for row in results:
        lines = [
            f"{components_of(row)}: {row['correct']} of {row['total']} correct "
            f"({row['correct'] / row['total']:.1%})"
        ]
        if len(results) == 1:
            within = row["cumulative"][:10]
            lines.append(f"right within 1 to {len(within)} names: {' '.join(map(str, within))}")
            lines += [
                f"  {miss['image']}: {shown_name(miss['name'])} taken for "
                f"{shown_name(miss['predicted'])}; the right answer has rank {miss['rank']}"
                for miss in row["mistakes"]
            ]
        console.result(options, row, *lines)


def verification_arguments(parser: console.Parser) -> None:
    _add_trial(parser)
    parser.add_argument(
        "--pairs", metavar="FILE", help="compare these LFW-style pairs of GALLERY's pictures"
    )
    parser.add_argument(
        "--threshold",
        "--max-distance",
        type=float,
        action="extend",
        nargs="+",
        default=[],
        metavar="D",
        help="count the mistakes at these distances",
    )
    parser.add_argument(
        "--false-accept-rate",
        "--far",
        type=float,
        default=0.01,
        metavar="R",
        help="find the threshold for this rate (default 0.01)",
    )
    _add_report(parser)


def verification(options: Namespace) -> None:
    from ..evaluation.verification import evaluate_verification

    for row in evaluate_verification(
        *_faces(options),
        pairs=options.pairs,
        thresholds=options.threshold,
        false_accept_rate=options.false_accept_rate,
        **_settings(options),
    ):
        lines = [
            f"{components_of(row)}: equal error rate {row['equal_error_rate']:.1%} "
            f"at {row['equal_error_threshold']:.6g}"
        ]
        if "accuracy" in row:
            lines.append(f"  accuracy {accuracy_of(row)}")
        points = [("at", point) for point in row["thresholds"]]
        for label, point in [
            *points,
            (f"for {options.false_accept_rate * 100:g}%, at", row["wanted"]),
        ]:
            lines.append(
                f"  {label} {point['threshold']:.6g}: {point['false_accepts']} of "
                f"{row['impostor']} false accepts, "
                f"{point['false_rejects']} of {row['genuine']} false rejects"
            )
        console.result(options, row, *lines)


def detection_arguments(parser: console.Parser) -> None:
    parser.add_argument("labels", metavar="FACES.CSV", help="file,x,y,width,height,ignore")
    parser.add_argument(
        "--space", "--detector", metavar="FILE", help="a face space or detector (default: bundled)"
    )
    parser.add_argument(
        "--penalty", action="append", metavar="variance|std|none", help="(default: each)"
    )
    parser.add_sizes()
    _add_report(parser)


def detection(options: Namespace) -> None:
    from ..evaluation.detection import evaluate_detection
    from ..search.find import load_finding_model

    _check_report(options, options.labels)
    for row in evaluate_detection(
        options.labels,
        load_finding_model(options.space) if options.space else None,
        options.k,
        penalties=options.penalty,
        n=options.n,
        scales=options.scales,
        min_size=options.min_size,
        report=options.report,
    ):
        setting = (
            f"{components_of(row)}, penalty {row['penalty']}" if row["penalty"] else "detector"
        )
        console.result(
            options,
            row,
            f"{setting}: {row['found']} of {row['total']} found, {row['false']} false; "
            f"precision {row['precision']:.3f}, recall {row['recall']:.3f}, "
            f"AP {row['average_precision']:.3f}",
        )


def _faces(options: Namespace) -> tuple[Faces, Faces | None]:
    """The gallery and the probes. More than two arguments are one set, to cross-validate."""
    gallery, probes, source = options.gallery, options.probes, options.names_from
    if options.more:
        return gather_people([gallery, probes, *options.more], source), None
    if source is None:  # two folders of loose pictures can share people only by file name
        return gallery, probes
    return gather_people(gallery, source), probes and gather_people(probes, source)


def _settings(options: Namespace) -> dict[str, Any]:
    _check_report(options, options.gallery, options.probes, *options.more)
    if options.space and options.bundled:
        raise InputError("give --space or --bundled, not both")
    space = load_space(options.space) if options.space else None
    shared = ("features", "cropped", "folds", "seed", "report")
    return {
        "n_components": options.k,
        "space": bundled_space() if options.bundled else space,
        **training.settings(options),
        **{name: getattr(options, name) for name in shared},
    }


def _check_report(options: Namespace, *inputs: str | None) -> None:
    arguments.check_output(options, options.report, stamps.PAGE, options.space, *inputs)


def _add_trial(parser: console.Parser) -> None:
    parser.add_argument("gallery", metavar="GALLERY", help="a folder or a list file")
    parser.add_argument("probes", metavar="PROBES", nargs="?", help="(default: cross-validate)")
    parser.add_argument("more", metavar="MORE", nargs="*", help="cross-validate on all of them")
    parser.add_argument(
        "--folds", type=console.count, default=5, help="for cross-validation (default 5)"
    )
    parser.add_argument("--seed", type=int, default=0, help="for cross-validation (default 0)")
    parser.add_argument("--space", metavar="FILE", help="use this space; train none")
    parser.add_argument("--bundled", action="store_true", help="use the bundled space")
    training.add_arguments(parser)
    arguments.add_cropped(parser)
    arguments.add_names_from(parser)


def _add_report(parser: console.Parser) -> None:
    parser.add_argument(
        "-k",
        type=arguments.counts,
        action="extend",
        metavar="N",
        help="eigenfaces: a number, FIRST..LAST or FIRST..LAST..STEP; may be repeated",
    )
    parser.add_argument("--report", metavar="PAGE", help="write a self-contained HTML page")
    parser.add_overwrite()
