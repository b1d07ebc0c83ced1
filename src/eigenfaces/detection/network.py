"""The small convolutional networks that find, align and encode faces."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .._ext import dispatch
from .._utils.threads import thread_count
from .._utils.types import Array
from ..io.model_format import Archive

if TYPE_CHECKING:
    from .._ext import _kernels

NOISE: float = dispatch.kernels.noise_variance


class Layer(NamedTuple):
    """A convolution. A rectifier follows it, unless it has a shortcut or is a network's last."""

    weights: Array  # (side, side, inputs, outputs)
    bias: Array
    stride: int
    padding: int = 0
    shortcut: bool = False  # adds the input of the layer before
    steps: Array | None = None  # if the weights are 8-bit: what 1 stands for, in each output
    byte_unit: float = 0  # if its inputs are rounded to bytes, for speed: what 1 is in those


class Network:
    """Layers for square grey windows, which are first brought to zero mean and unit variance.

    `noise` is added to that variance, so that a faint window stays faint.

    With no `window` it slides over any picture, and its first layer is a face space of patches.
    """

    def __init__(
        self, layers: Sequence[Layer], window: int | None = None, noise: float = NOISE
    ) -> None:
        self.layers, self._window, self.noise = tuple(layers), window, noise
        self._builds: dict[str, _kernels.Network] = {}
        self.window, self.outputs = self.compiled.window, self.compiled.outputs
        self.slides = window is None

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.layers, self._window, self.noise)

    def __call__(self, windows: Array) -> Array:
        """The (n, outputs) of (n, window, window) grey levels."""
        return self.compiled(np.ascontiguousarray(windows, np.float32), thread_count())

    @property
    def compiled(self) -> _kernels.Network:
        """The layers, laid out for the instruction set in use."""
        build = dispatch.instruction_set
        if build not in self._builds:
            self._builds[build] = dispatch.kernels.Network(self.layers, self._window, self.noise)
        return self._builds[build]

    def arrays(self) -> dict[str, Any]:
        shapes = [(layer.stride, layer.padding, layer.shortcut) for layer in self.layers]
        arrays: dict[str, Any] = {"window": self._window or 0, "layers": np.array(shapes)}
        if self.noise != NOISE:
            arrays["noise"] = float(self.noise)
        if any(layer.byte_unit for layer in self.layers):
            arrays["byte_units"] = np.array([layer.byte_unit for layer in self.layers], float)
        for i, (weights, bias, *_, steps, _) in enumerate(self.layers):
            arrays[f"weights{i}"] = weights
            arrays[f"bias{i}"] = np.array([bias] if steps is None else [bias, steps])
        return arrays

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        shapes, layers = archive.integers("layers", None, 3).tolist(), []
        units = [0] * len(shapes)
        if "byte_units" in archive:
            units = np.abs(archive.floats("byte_units", len(shapes), dtype=float)).tolist()
        for i, ((stride, padding, shortcut), unit) in enumerate(zip(shapes, units, strict=True)):
            bias, *rest = archive.floats(f"bias{i}", None, None)
            shape = None, None, None, len(bias)
            if rest:
                (steps,), weights = rest, archive.integers(f"weights{i}", *shape, dtype=np.int8)
            else:
                steps, weights = None, archive.floats(f"weights{i}", *shape)
            layers.append(Layer(weights, bias, stride, padding, bool(shortcut), steps, unit))
        noise = float(archive.positive("noise")) if "noise" in archive else NOISE
        return cls(layers, int(archive.integers("window")) or None, noise)

    @classmethod
    def from_first_release(cls, archive: Archive, stage: int) -> Self:
        """A stage of a detector, as release 0.1.0 stored it."""
        layers = []
        for i, stride in enumerate(archive.integers(f"strides{stage}", None).tolist()):
            weights = archive.floats(f"weights{stage}.{i}", None, None, None, None)
            layers.append(Layer(weights, archive.floats(f"bias{stage}.{i}", None), stride))
        return cls(layers)
