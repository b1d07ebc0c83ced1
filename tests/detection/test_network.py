import pickle

import numpy as np
import pytest

import eigenfaces as ef
from eigenfaces.detection.landmarks import Aligner
from eigenfaces.detection.network import Layer, Network


def by_definition(layers, window, noise=4):
    """In float64."""
    earlier = values = ((window - window.mean()) / np.sqrt(window.var() + noise))[..., None]
    for layer in layers:
        if layer.byte_unit:
            values = np.rint(values * layer.byte_unit).clip(0, 255) / layer.byte_unit
        padded = np.pad(values, [(layer.padding,) * 2] * 2 + [(0, 0)])
        patches = np.lib.stride_tricks.sliding_window_view(padded, layer.weights.shape[:2], (0, 1))
        weights = layer.weights * (1 if layer.steps is None else layer.steps)
        result = np.einsum("yxcij,ijco->yxo", patches[:: layer.stride, :: layer.stride], weights)
        result += layer.bias + (earlier if layer.shortcut else 0)
        earlier, values = values, result if layer.shortcut else result.clip(0)
    return result.ravel()


def random_layers(random, window):
    def layer(side, stride, outputs, padding, shortcut=False):
        inputs = len(layers[-1].bias) if layers else 1
        weights = random.normal(0, (side * side * inputs) ** -0.5, (side, side, inputs, outputs))
        return Layer(weights, random.normal(0, 0.3, outputs), stride, padding, shortcut)

    layers = []
    for _ in range(2):
        side, stride, channels = random.integers([2, 1, 1], [6, 3, 5]) * (1, 1, 16)
        layers.append(layer(side, stride, channels, padding := random.integers((side + 1) // 2)))
        window = (window + 2 * padding - side) // stride + 1
        layers.append(layer(3, 1, 48, 1))
        layers.append(layer(1, 1, channels, 0, shortcut=True))
    return [*layers, layer(window, 1, 32, 0)]


@pytest.mark.parametrize("seed", range(6))
def test_fixed_point_agrees_with_float64(seed, instruction_set):
    random = np.random.default_rng(seed)
    window = int(random.integers(14, 24))
    layers = random_layers(random, window)
    windows = random.uniform(0, 255, (1 + 2 * seed, window, window))
    wanted = [by_definition(layers, one) for one in windows]
    np.testing.assert_allclose(Network(layers, window)(windows), wanted, atol=0.01)


def test_eight_bit_layers_agree_with_float64(faces, instruction_set):
    network = Aligner.bundled().network
    windows = np.pad(faces[:7], ((0, 0), (7, 8), (7, 8)), "edge").astype(float)
    wanted = [by_definition(network.layers, one) for one in windows]
    np.testing.assert_allclose(network(windows), wanted, atol=1e-3)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_the_detectors_sums_of_bytes_do_not_wrap_around(astronaut, number, instruction_set):
    network = ef.Detector.bundled().stages[number].network
    grey, side = np.asarray(astronaut.convert("L"), float), network.window
    places = np.random.default_rng(number).integers(0, min(grey.shape) - side, (12, 2))
    windows = [grey[y : y + side, x : x + side] for y, x in places]
    windows += [255.0 * (one > one.mean()) for one in windows]  # as harsh as a picture can be
    wanted = [by_definition(network.layers, one, network.noise)[0] for one in windows]
    np.testing.assert_allclose(network(windows)[:, 0], wanted, atol=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_layers_that_take_bytes_agree_with_float64(seed, instruction_set):
    random = np.random.default_rng(seed)
    layers = random_layers(random, 17)
    for i in (1, 2, 4, 5):  # after each rectifier; the first and third also feed shortcuts
        steps = np.abs(layers[i].weights).max(axis=(0, 1, 2)) / 30
        whole = np.rint(layers[i].weights / steps).astype(np.int8)
        layers[i] = layers[i]._replace(weights=whole, steps=steps, byte_unit=random.uniform(30, 50))
    windows = random.uniform(0, 255, (7, 17, 17))
    wanted = np.array([by_definition(layers, one, noise=900) for one in windows])
    # A value that lies halfway between two bytes may be rounded to either.
    assert np.abs(Network(layers, 17, 900)(windows) - wanted).max() < 0.05 * wanted.std()
    with pytest.raises(ValueError, match="layer 3 cannot take bytes"):
        Network([*layers[:3], layers[3]._replace(byte_unit=40), *layers[4:]], 17)


def test_a_window_gives_the_same_alone_or_among_others():
    random = np.random.default_rng(0)
    network = Network(random_layers(random, 17), 17)
    windows = random.uniform(0, 255, (11, 17, 17))
    with ef.thread_limit(3):
        together = pickle.loads(pickle.dumps(network))(windows)
    np.testing.assert_array_equal(together, [network(one[None])[0] for one in windows])
    assert network(windows[:0]).shape == (0, 32)


@pytest.mark.parametrize("threads", [2, 3, 7])
def test_threads_that_share_a_lone_windows_layers_change_nothing(threads, instruction_set):
    network = ef.Userbase().space.network
    windows = np.random.default_rng(0).uniform(0, 255, (2, network.window, network.window))
    with ef.thread_limit(1):
        wanted = network(windows)
    with ef.thread_limit(threads):
        np.testing.assert_array_equal([network(one[None])[0] for one in windows], wanted)


@pytest.mark.parametrize(
    ("index", "change"),
    [(0, {"shortcut": True}), (1, {"shortcut": True}), (1, {"padding": 9}), (2, {"stride": 0})],
)
def test_layers_that_do_not_fit_are_refused(index, change):
    layers = random_layers(np.random.default_rng(0), 17)
    with pytest.raises(ValueError, match="cover the window"):
        Network(layers, 40)
    layers[index] = layers[index]._replace(**change)
    with pytest.raises(ValueError, match=f"layer {index}"):
        Network(layers, 17)
