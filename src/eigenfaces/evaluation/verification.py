"""How often impostors are accepted, and the right people turned away."""

import collections
from collections.abc import Iterable, Sequence

import numpy as np

from .._utils.progress import track
from .._utils.types import Array, Path, Size
from ..errors import InputError, check_limit
from ..io.sources import Faces
from ..spaces.base import Space
from ..spaces.calibration.strictness import VERIFY_RATE, check_rate
from ..spaces.gallery import Gallery
from ..spaces.subspace import Recipe
from .pairs import Pair, read_pairs
from .trials import Claim, Comparison, Counts, Row, Trainer, check_report, files_of, make_splits

_WORST = 12  # of each sort of claim, for the report


def evaluate_verification(
    gallery: Faces,
    probes: Faces | None = None,
    n_components: Counts = None,
    *,
    pairs: Path | None = None,
    thresholds: Iterable[float] = (),
    false_accept_rate: float = VERIFY_RATE,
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
    """Let every probe claim to be every person of the gallery.

    A distance passes at or below a threshold.

    Parameters
    ----------
    gallery, probes, n_components, space, cropped, folds, seed, report
        As for `evaluate_recognition`.
    features, size, stretch, method, distance
        How to train, as for `eigenfaces train`.
    pairs : path, optional
        Compare the pairs of an LFW-style file instead; `gallery` is then their folder. Each fold's
        space is trained on the other folds, without this fold's people. Training uses the names,
        so this is LFW's unrestricted protocol.
    thresholds : iterable of float
        Distances at which to count the mistakes.
    false_accept_rate : float
        The rate to find a threshold for.

    Returns
    -------
    list of dict
        For each number of components: `components`, `method`, the numbers of `genuine` and
        `impostor` claims, `equal_error_rate`, `equal_error_threshold`, `thresholds` and `wanted`
        (each with `threshold`, `false_accepts`, `false_rejects` and their rates) and the whole
        `curve`. With pairs, also `accuracy`, with each fold's threshold chosen on the others, its
        `standard_error` over the folds, and the `protocol`.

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
    >>> (row,) = ef.evaluate_verification(gallery, gallery, n_components=5)
    >>> row["genuine"], row["impostor"], row["equal_error_rate"]
    (8, 56, 0.0)
    """
    recipe = Recipe(None, size, stretch, method, distance)
    trainer = Trainer(n_components, space, features, recipe, cropped)
    limits = [float(check_limit("a threshold", limit) or 0) for limit in thresholds]
    check_rate(false_accept_rate)
    suspects: dict[int, list[Claim]] = collections.defaultdict(list)  # for each row
    if pairs is None:
        splits = make_splits(gallery, probes, folds, seed)
        check_report(report, files_of(splits, gallery, probes))
        distances = collections.defaultdict(list)
        claims = []
        for part in trainer.comparisons(splits):
            distances[part.row].append(part.to_people.ravel())
            if report is not None:
                suspects[part.row] = _worst([*suspects[part.row], *_worst_of(part)])
            if part.row == 0:
                claims.append((part.truth[:, None] == np.arange(part.to_people.shape[1])).ravel())
        is_genuine = np.concatenate(claims)
        table = [np.concatenate(distances.pop(row)) for row in range(len(distances))]
        samples = splits[0].probes
    else:
        if probes is not None:
            raise InputError("give probes or pairs, not both")
        listed = read_pairs(pairs, gallery)
        samples = [entry for pair in listed for entry in (pair.first, pair.second)]
        check_report(report, [pairs, *(entry.picture for entry in samples)])
        is_genuine = np.array([pair.first.name == pair.second.name for pair in listed])
        by_row, spaces = _pair_distances(trainer, listed, must_train=space is None)
        table = list(by_row)
        for row, values in enumerate(table if report is not None else []):
            suspects[row] = _worst(
                Claim(pair.second, pair.first, value, spaces[pair.fold])
                for pair, value in zip(listed, values.tolist(), strict=True)
            )
    if is_genuine.all() or not is_genuine.any():
        raise InputError("verification needs genuine claims and impostors: give more people")

    rows = []
    for setting, values in zip(trainer.rows(), table, strict=True):
        errors = ErrorCurve(values[is_genuine], values[~is_genuine])
        rows.append(setting | errors.summary(limits, false_accept_rate))
        if pairs is not None:
            rows[-1] |= _accuracy(values, is_genuine, np.array([p.fold for p in listed]))
    if report is not None:
        from .reports import verification_page

        verification_page(rows, suspects, trainer.first_space, samples).save(report)
    return rows


class ErrorCurve:
    """False accepts and false rejects at any threshold."""

    def __init__(self, genuine: Array, impostor: Array) -> None:
        self.genuine, self.impostor = (
            np.sort(genuine).astype(float),
            np.sort(impostor).astype(float),
        )

    def mistakes(self, thresholds: Array) -> tuple[Array, Array]:
        rejects = len(self.genuine) - self.genuine.searchsorted(thresholds, "right")
        return self.impostor.searchsorted(thresholds, "right"), rejects

    def corners(self) -> Array:
        """The thresholds that fix the whole curve: between them, only false accepts grow."""
        before = self.impostor[(self.impostor.searchsorted(self.genuine) - 1).clip(0)]
        along = self.impostor[np.linspace(0, len(self.impostor) - 1, 100).astype(int)]  # to plot
        corners = np.sort(np.concatenate([self.genuine, before, along]))
        is_new = np.append(True, np.diff(corners) > 0)  # np.unique would import numpy.ma
        return np.asarray(corners[is_new])

    def at(self, threshold: float) -> Row:
        accepts, rejects = (int(count[0]) for count in self.mistakes(np.array([threshold])))
        return {
            "threshold": threshold,
            "false_accepts": accepts,
            "false_rejects": rejects,
            "false_accept_rate": accepts / len(self.impostor),
            "false_reject_rate": rejects / len(self.genuine),
        }

    def summary(self, thresholds: Sequence[float], wanted_rate: float) -> Row:
        corners = self.corners()
        accepts, rejects = self.mistakes(corners)
        far, frr = accepts / len(self.impostor), rejects / len(self.genuine)
        # The rates cross on a straight line between two corners, or from refusing everybody.
        gap, rates = np.append(-1, far - frr), np.append(0, far)
        crossed = int(np.argmax(gap >= 0))
        equal_rate = float(
            np.interp(0, gap[crossed - 1 : crossed + 1], rates[crossed - 1 : crossed + 1])
        )
        reached = self.impostor[max(round(equal_rate * len(self.impostor)) - 1, 0)]
        first_refused = self.impostor[
            min(int(wanted_rate * len(self.impostor) + 1e-9), len(self.impostor) - 1)
        ]
        passing = [values[values < first_refused][-1:] for values in (self.genuine, self.impostor)]
        return {
            "genuine": len(self.genuine),
            "impostor": len(self.impostor),
            "equal_error_rate": equal_rate,
            "equal_error_threshold": float(
                np.clip(reached, corners[max(crossed - 2, 0)], corners[crossed - 1])
                if equal_rate
                else corners[crossed - 1]
            ),
            "thresholds": [self.at(threshold) for threshold in thresholds],
            "wanted": self.at(float(np.concatenate(passing).max(initial=0))),
            "curve": {
                "threshold": corners.tolist(),
                "false_accept_rate": far.tolist(),
                "false_reject_rate": frr.tolist(),
            },
        }


def _worst_of(part: Comparison) -> list[Claim]:
    """The nearest impostors and the farthest genuine claims."""
    probes, impostors = np.arange(len(part.truth)), part.to_people.copy()
    farthest = impostors[probes, part.truth].argsort()[-_WORST:]
    impostors[probes, part.truth] = np.inf
    count = min(_WORST, impostors.size - len(probes))
    nearest = impostors.argpartition(count, axis=None)[:count]
    strangers = part.claims(*np.divmod(nearest, impostors.shape[1]))
    return strangers + part.claims(farthest, part.truth[farthest])


def _worst(claims: Iterable[Claim]) -> list[Claim]:
    """Likewise, each sort with its worst first."""
    ranked = sorted(claims, key=lambda claim: claim.distance)
    impostors = [claim for claim in ranked if not claim.is_genuine]
    return impostors[:_WORST] + [claim for claim in ranked[::-1] if claim.is_genuine][:_WORST]


def _pair_distances(
    trainer: Trainer, pairs: Sequence[Pair], must_train: bool
) -> tuple[Array, dict[int, Space]]:
    """(rows, pairs) distances from the second picture to the first, and each fold's space."""
    spaces = {}
    table = np.empty((max(len(trainer.counts), 1), len(pairs)), np.float32)
    for fold in track(sorted({pair.fold for pair in pairs}), "folds"):
        tested = [i for i, pair in enumerate(pairs) if pair.fold == fold]
        people = {entry.name for i in tested for entry in (pairs[i].first, pairs[i].second)}
        others = {e: None for p in pairs for e in (p.first, p.second) if e.name not in people}
        if must_train and len(others) < 2:
            raise InputError(
                "no people are left to train on outside the fold being tested: give a space "
                "(--space or --bundled), or pairs in several folds"
            )
        space = spaces[fold] = trainer.space_for(list(others))
        firsts = trainer.stacks(space, [pairs[i].first for i in tested])
        codes = np.concatenate([space._encode(stack) for stack in firsts])
        seconds = trainer.stacks(space, [pairs[i].second for i in tested])
        faces = (face for stack in seconds for face in stack)
        for i, code, face in zip(tested, codes, faces, strict=True):
            probe = space._encode_probes(face[None])
            for row, distance in trainer.sweep(space, probe, Gallery(code[None])):
                table[row, i] = distance[0, 0]
    return table, spaces


def _accuracy(distances: Array, is_genuine: Array, folds: Array) -> Row:
    """The share of right verdicts. With one fold, its threshold can only be chosen on itself."""
    right, shares = np.empty(len(distances), bool), []
    for fold in np.unique(folds):
        tested = folds == fold
        others = tested if tested.all() else ~tested
        curve = ErrorCurve(distances[others & is_genuine], distances[others & ~is_genuine])
        candidates = np.unique(distances[others])
        threshold = candidates[np.add(*curve.mistakes(candidates)).argmin()]
        right[tested] = (distances[tested] <= threshold) == is_genuine[tested]
        shares.append(right[tested].mean())
    samples = np.array(shares) if len(shares) > 1 else right  # one fold's samples are its pairs
    return {
        "accuracy": float(right.mean()),
        "standard_error": float(samples.std(ddof=1) / np.sqrt(len(samples))),
        "protocol": "unrestricted",
    }
