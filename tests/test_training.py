import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data as samples

import eigenfaces as ef

PROJECT = Path(__file__).parent.parent
FIXED_POINT = 0.02  # what 16-bit layers may add to a logit, or to a place in pixels


def test_a_detector_of_ones_own(tmp_path, faces, run):
    pytest.importorskip("torch")
    scenes = [getattr(samples, name)() for name in ("coffee", "rocket", "coins", "chelsea", "page")]
    for name, pictures in (("crops", faces[:90]), ("scenes", scenes)):
        (tmp_path / name).mkdir()
        for i, picture in enumerate(pictures):
            Image.fromarray(picture).save(tmp_path / name / f"{i}.png")
    options = [
        "--faces",
        tmp_path / "crops",
        "--backgrounds",
        tmp_path / "scenes",
        "--effort=0.007",
    ]
    script = [sys.executable, "-m", "training.detector", "-o", tmp_path / "own.npz", *options]
    subprocess.run(script, cwd=PROJECT, check=True)

    photo = Image.fromarray(samples.rocket()).convert("L")
    photo.paste(Image.fromarray(faces[95]).resize((60, 60)), (100, 80))
    photo.save(tmp_path / "photo.png")
    (best,) = ef.find_faces(photo, ef.Detector.load(tmp_path / "own.npz"), 1, min_score=0)
    assert best[:4] == pytest.approx((100, 80, 60, 60), abs=15)
    done = run(
        "findface -n 1 --min-score 0 --detector", tmp_path / "own.npz", tmp_path / "photo.png"
    )
    assert f"x={best.x} y={best.y} " in done.stdout


def test_what_is_mined_does_not_depend_on_the_cores(faces, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.syspath_prepend(PROJECT)
    from training.detector import mining, portraits
    from training.detector.plans import PLANS

    monkeypatch.setattr(mining, "_TASK_MEGAPIXELS", 0.2)
    hunt, caught = mining.Hunt(ef.Detector.bundled().stages[:1], PLANS[1].view, 0.3), []
    for cores in ("1", "2"):
        monkeypatch.setenv("EIGENFACES_THREADS", cores)
        with mining.Miners([samples.camera()], portraits.own(faces[:9])) as miners:
            caught.append(miners.catch(hunt, 0.7, np.random.default_rng(0)))
    np.testing.assert_array_equal(*caught)
    assert len(np.unique(caught[0], axis=0)) > 0.95 * len(caught[0])  # each task has its own seed


def regressed(places, outputs):
    """Upright (logit, x, y, side, tilt) boxes, moved by a network's outputs."""
    _, x, y, side, _ = np.transpose(places)
    logit, right, down, log_size, tilt = outputs.T
    assert 1e-3 < np.abs(outputs[:, 1:]).max(axis=0).min() < np.abs(outputs[:, 1:]).max() < 0.5
    return np.column_stack(
        [logit, x + right * side, y + down * side, side * np.exp(log_size), tilt]
    )


def test_the_kernels_compute_what_pytorch_learned(faces, instruction_set, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(PROJECT)
    from eigenfaces._ext import dispatch
    from eigenfaces.detection.network import Network
    from eigenfaces.io.images import resize
    from training.detector.networks import OUTPUTS, SweepNetwork
    from training.detector.plans import PLANS
    from training.networks import ConvNet

    torch.manual_seed(0)
    for view, layers, *_ in PLANS:
        side = view.side
        windows = np.stack([resize(face, (side, side)) for face in faces])
        if view is PLANS[0].view:
            network = SweepNetwork(layers, torch.tensor(windows))
        else:
            network = ConvNet(side, layers, OUTPUTS, noise=view.noise)
        for _ in range(30):  # for the normalisations to settle
            network(torch.tensor(windows[:20]))
        units = torch.tensor([1, 0.1, 0.1, 0.1, 0.1])
        wanted = (network.eval()(torch.tensor(windows[:9])) * units).detach().numpy()
        stage = network.exported(units.diag(), torch.zeros(OUTPUTS))
        if not stage.slides:
            np.testing.assert_allclose(stage(windows[:9])[:, :OUTPUTS], wanted, atol=FIXED_POINT)
            # Times a window's side, the rounding to 8 bits would hide a slip in the geometry.
            stage = Network(network.folded(units.diag(), torch.zeros(OUTPUTS)), side, view.noise)
        compiled = stage.compiled
        strip = np.hstack(list(windows[:9]))
        levels = dispatch.kernels.Levels([strip], strip.shape[::-1], 1)
        places = [(0, (i + 0.5) * side, side / 2, side, 0) for i in range(9)]
        judged = levels.judge(compiled, places, 1, False, 2)
        np.testing.assert_allclose(judged[:, 0], wanted[:, 0], atol=FIXED_POINT)
        np.testing.assert_allclose(judged, regressed(places, wanted), atol=FIXED_POINT)

        flipped = (network(torch.tensor(windows[:9]).flip(2)) * units).detach().numpy()
        flipped *= (1, -1, 1, 1, -1)
        judged = levels.judge(compiled, places, 1, True, 2)
        np.testing.assert_allclose(judged, regressed(places, flipped), atol=FIXED_POINT)


def test_quantisation_keeps_a_stages_logits(faces, instruction_set, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(PROJECT)
    from eigenfaces.io.images import resize
    from training.detector.plans import PLANS
    from training.detector.quantisation import quantised
    from training.networks import ConvNet

    torch.manual_seed(0)
    view, layers, *_ = PLANS[-1]
    windows = torch.tensor(np.stack([resize(face, (view.side, view.side)) for face in faces]))
    network = ConvNet(view.side, layers, 5)
    for _ in range(30):
        network(windows[:20])
    stage = quantised(network.eval().exported(torch.eye(5), torch.zeros(5)), windows[:70])
    assert sum(layer.byte_unit > 0 for layer in stage.layers) >= len(layers) // 2
    wanted = network(windows[70:]).detach().numpy()
    assert np.std(stage(windows[70:].numpy())[:, :5] - wanted) < 0.1 * wanted.std()


@pytest.mark.parametrize(
    ("side", "stride", "padding"),
    [(1, 1, 0), (2, 2, 0), (2, 1, 0), (3, 1, 0), (3, 1, 1), (3, 2, 1)],
)
def test_convolutions_and_their_gradients_are_pytorchs(monkeypatch, side, stride, padding):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(PROJECT)
    from training.convolution import convolved

    torch.manual_seed(0)
    conv = torch.nn.Conv2d(5, 7, side, stride, padding, bias=False)
    for size in range(side, 11):
        values = torch.randn(3, 5, size, size, requires_grad=True)
        results = convolved(values, conv), conv(values)
        pull = torch.randn_like(results[1])
        ours, theirs = ((y, *torch.autograd.grad(y, (values, conv.weight), pull)) for y in results)
        torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-3)


def test_the_optimiser_follows_pytorchs_muon(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(PROJECT)
    from training.optimiser import Optimiser

    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(20, 48), torch.nn.Linear(48, 12))
    ours = [layer.weight for layer in network]
    first, theirs = ([weights.detach().clone() for weights in ours] for _ in range(2))
    optimiser, muon = Optimiser(network, 10**6, 0.02, 0.3), torch.optim.Muon(theirs, 0.02, 0.3, 0.9)
    for step in range(200, 205):  # past the warm-up
        for own, other in zip(ours, theirs, strict=True):
            own.grad = other.grad = torch.randn_like(own)
        muon.step()
        optimiser.step(step)
    for own, other, start in zip(ours, theirs, first, strict=True):
        assert (own - other).norm() < 0.03 * (other - start).norm()


@pytest.fixture
def marked_faces(faces, monkeypatch):
    """The packaged faces as training takes them, with the bundled aligner's landmarks."""
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(PROJECT)
    from eigenfaces.detection.landmarks import Aligner, Squares
    from training.faces import SIDE, Faces

    pictures = np.stack([Image.fromarray(face).resize((SIDE, SIDE)) for face in faces])
    whole = Squares(np.array([[SIDE + 0j]]), np.array([[SIDE * (0.5 + 0.5j)]]))
    points = [Aligner.bundled().landmarks(one, (SIDE, SIDE), whole)[0] for one in pictures]
    sizes = torch.full((len(faces),), SIDE * (1 + 1j))
    return Faces(torch.tensor(pictures), sizes, torch.tensor(np.array(points, np.complex64)), [])


def test_the_exported_aligner_is_the_one_that_pytorch_learned(marked_faces):
    import torch

    from training.faces import SQUARE_TEMPLATE
    from training.recognizer import landmarks

    network = landmarks.train(marked_faces, 40, 0, print)
    windows, wanted = landmarks.lesson(marked_faces, 100)
    learned = torch.view_as_complex(network(windows).detach().view(-1, 5, 2))
    learned = learned * landmarks.UNIT + SQUARE_TEMPLATE
    assert (learned - wanted).abs().mean() < 0.9 * (SQUARE_TEMPLATE - wanted).abs().mean()
    outputs = landmarks.exported(network).network(windows.numpy())
    np.testing.assert_allclose(outputs[:, :10], torch.view_as_real(learned).flatten(1), atol=0.01)


def test_a_resumed_distillation_gives_the_same_network(marked_faces, tmp_path, monkeypatch):
    import torch

    from training import networks
    from training.recognizer import distillation, synthesis, teacher

    class Thumbnails(teacher.Labeller):
        def shards(self, numbers):
            for number in numbers:
                torch.manual_seed(number)
                pictures = synthesis.synthesize(marked_faces, self.size)
                yield teacher.Shard(pictures, pictures[:, ::7, ::7].flatten(1) / 255)

    def interrupt(message):
        raise KeyboardInterrupt

    monkeypatch.setattr(distillation, "LAYERS", [networks.Conv(4, 4, 16), networks.Conv(4, 4, 16)])
    labeller, said = Thumbnails(None, None, tmp_path, 384, 0), []
    whole = distillation.distil(labeller, 2, tmp_path / "whole.pt", said.append)
    assert float(said[1].split()[-1]) > float(said[0].split()[-1]) > 0
    with pytest.raises(KeyboardInterrupt):
        distillation.distil(labeller, 2, tmp_path / "resumed.pt", interrupt)
    resumed = distillation.distil(labeller, 2, tmp_path / "resumed.pt", print)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
