import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import eigenfaces as ef
from eigenfaces.evaluation import plots, reports
from eigenfaces.evaluation.trials import Claim, make_splits
from eigenfaces.evaluation.verification import _accuracy
from eigenfaces.io.sources import Entry


@pytest.fixture
def shifted(faces):
    """30 people, and probes of them that are shifted by two pixels."""
    stacks = faces[:30], np.roll(faces[:30], 2, axis=2)
    return [[(face, str(i)) for i, face in enumerate(stack)] for stack in stacks]


def test_the_report_shows_the_worst_false_verdicts(shifted, space, tmp_path, monkeypatch):
    monkeypatch.setattr(type(space), "_probes_at_once", lambda *_: 7)
    (row,) = ef.evaluate_verification(*shifted, space=space, report=tmp_path / "page.html")
    known, unseen = (space.project_batch(faces) for faces in shifted)
    table = np.square(unseen[:, None] - known).mean(axis=2)
    ranked = [divmod(int(i), 30) for i in table.argsort(axis=None)]
    limit = row["equal_error_threshold"] * (1 + 1e-6)
    accepts = [(a, b) for a, b in ranked if a != b and table[a, b] <= limit][:12]
    rejects = [(a, b) for a, b in ranked[::-1] if a == b and table[a, b] > limit][:12]
    text = (tmp_path / "page.html").read_text("utf-8")
    shown = re.findall(r"<figcaption>(\d+) as (\d+) at distance (\S+)", text)
    assert accepts and rejects and [(int(a), int(b)) for a, b, _ in shown] == accepts + rejects
    assert [float(d) for *_, d in shown] == pytest.approx(
        [table[p] for p in accepts + rejects], 1e-4
    )


def test_pairs_are_shown_over_their_reconstructions(faces, space):
    claim = Claim(Entry(faces[70]), Entry(faces[71]), 1.0, space)
    strip = np.asarray(reports._pairs([claim], 3).convert("L"))
    for left, face in ((0, faces[70]), (98, faces[71])):
        for top, expected in ((0, face), (114, space.reconstruct(space.project(face)[:3]))):
            enlarged = Image.fromarray(np.rint(expected).astype(np.uint8)).resize((94, 94))
            np.testing.assert_allclose(strip[top : top + 94, left : left + 94], enlarged, atol=1)


@pytest.mark.parametrize("counts", [[23, 24], [24, 24], [1, 2, 4]])
def test_axes_of_counts_have_whole_ticks(counts):
    (axes,) = plots.plot({"": (range(1, len(counts) + 1), counts)}, "names", "correct").axes
    for ticks, (low, high) in (
        (axes.get_xticks(), axes.get_xlim()),
        (axes.get_yticks(), axes.get_ylim()),
    ):
        seen = ticks[(low <= ticks) & (ticks <= high)]
        assert len(seen) and (seen % 1 == 0).all()


def test_the_standard_error_is_that_of_the_folds():
    genuine, folds = np.tile([True] * 5 + [False] * 5, 3), np.arange(30) // 10
    distances = np.where(genuine, 1.0, 2.0)
    distances[[0, 1, 10]] = 3
    result = _accuracy(distances, genuine, folds)
    assert result["accuracy"] == pytest.approx(0.9)
    assert result["standard_error"] == pytest.approx(stats.sem([0.8, 0.9, 1]))


def test_pairs_name_their_protocol(folder, call):
    lines = ["2\t2"]
    for a, b, c, d in (range(4), range(4, 8)):
        lines += [f"p{a} 1 2", f"p{b} 1 3", f"p{a} 1 p{c} 2", f"p{b} 2 p{d} 1"]
    Path("pairs.txt").write_text("\n".join(lines).replace(" ", "\t"))
    done = call(
        "eigenfaces evaluate verification people --pairs pairs.txt --method fisher --report a.html"
    )
    for text in (done.stdout, Path("a.html").read_text("utf-8")):
        assert re.search(r"standard error of [\d.]+% \(unrestricted protocol\)", text)
        assert "Fisherface" in text and "eigenface " not in text


def test_more_folds_than_faces_leave_one_out(folder):
    assert [len(split.probes) for split in make_splits("people", None, 10**30, 0)] == [1] * 24
