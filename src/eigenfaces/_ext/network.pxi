# A sequence of layers, from grey windows to a few numbers each.
#
# Needs vector.pxi, layers.pxi, patches.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.math cimport sqrtf
from libc.string cimport memcpy

import numpy as np

cdef enum:
    MAX_LAYERS = 64
    MAX_WINDOW = 128
    BUFFERS = 4    # a layer's input, its output, the input before, and a padded copy
    TASKS_BETWEEN_SIGNALS = 512


cdef quantised(weights, double unit, double reach):
    """16-bit weights and each channel's step, as fine as lets outputs within ±reach fit 32 bits."""
    rows = weights.reshape(-1, weights.shape[3]).astype(float)
    steps = np.maximum(np.abs(rows).max(axis=0) / 32766, reach * unit / 2**31)
    # Rounding running sums keeps each filter's total, so brightness cannot leak into a patch.
    whole = np.diff(np.rint(rows.cumsum(axis=0) / steps), axis=0, prepend=0)
    return whole.astype(np.int16).reshape(weights.shape), steps


cdef void standardise(
    const float* window, Py_ssize_t count, double noise, int16_t* out
) noexcept nogil:
    """A window less its mean, over √(variance + noise). Writes up to a vector beyond."""
    cdef vec sums = splat(0), squares = splat(0), values
    cdef Py_ssize_t i
    for i in range(count // LANES):
        values = load(window + i * LANES) - window[0]    # small numbers lose less in the squares
        sums += values
        squares += values * values
    cdef double mean = vsum(sums), power = vsum(squares)
    for i in range(count - count % LANES, count):
        mean += window[i] - window[0]
        power += (window[i] - window[0]) * (window[i] - window[0])
    mean /= count
    to_fixed_point(
        window, count, window[0] + mean,
        ACTIVATION_UNIT / sqrtf(max(power / count - mean * mean, 0) + noise), out,
    )


cdef Py_ssize_t group_size(Py_ssize_t windows, int threads, Py_ssize_t most) noexcept nogil:
    """As many windows as can share one pass over the weights, if each thread has its share."""
    cdef Py_ssize_t share = max(blocks(windows, threads), 1)
    return blocks(share, blocks(share, most))


cdef class Network:
    """Layers, each as `detection.network.Layer` has it, for windows `window` pixels wide.

    With no window, this is the detector's sweep. Its first layer is a face space of patches,
    none pads, and so it slides over any picture, `stride` pixels at a time.
    """

    cdef Layer[MAX_LAYERS] layers
    cdef Py_ssize_t depth, products
    cdef bint slides
    cdef double noise
    cdef readonly Py_ssize_t window, stride, outputs
    cdef list held

    def __cinit__(self, layers, window=None, double noise=NOISE_VARIANCE):
        if not 2 <= len(layers) <= MAX_LAYERS:
            raise ValueError(f"a network has 2 to {MAX_LAYERS} layers, not {len(layers)}")
        self.slides, self.stride, self.outputs, self.held = window is None, 1, 1, []
        self.window, self.noise = 1 if window is None else window, noise
        for layer, following in zip(layers, [*layers[1:], None]):
            self.append(layer, following)
        cdef Py_ssize_t i
        shapes = [(self.window, 1)]
        for i in range(self.depth):
            if shapes[i][0] + 2 * self.layers[i].padding < self.layers[i].side:
                raise ValueError(f"layer {i} is wider than its input")
            shapes.append((places_along(&self.layers[i], shapes[i][0]), self.layers[i].outputs))
            self.products += shapes[i + 1][0] ** 2 * layers[i].weights.size
            if self.layers[i].shortcut and (i < 2 or shapes[i + 1] != shapes[i - 1]):
                raise ValueError(f"layer {i} has no shortcut that fits it")
        if shapes[self.depth][0] != 1:
            raise ValueError("the last layer does not cover the window")

    cdef append(self, given, following):
        cdef Layer* layer = &self.layers[self.depth]
        weights, steps = given.weights, given.steps
        side, outputs = weights.shape[0], len(given.bias)
        if (
            weights.shape != (side, side, self.outputs, outputs)
            or not 0 < given.stride <= side <= 64
            or not 0 <= 2 * given.padding < side
            or not 0 < outputs <= 1024
            or outputs % CHANNEL_BLOCK
            or (self.slides and (given.padding or given.shortcut))
        ):
            raise ValueError(f"layer {self.depth} does not fit the one before it")
        takes_pixels = self.slides and self.depth == 0
        unit, reach = (PIXEL_UNIT, 4096) if takes_pixels else (ACTIVATION_UNIT, 256)
        if given.byte_unit:
            if steps is None or not self.depth or not self.layers[self.depth - 1].gives_bytes:
                raise ValueError(f"layer {self.depth} cannot take bytes")
            unit, layer.takes_bytes = given.byte_unit, MULTIPLIES_BYTES
            if following is not None and following.shortcut:
                self.layers[self.depth + 1].shortcut_scale = ACTIVATION_UNIT / unit
        if steps is None:
            weights, steps = quantised(weights, unit, reach)
        layer.gives_floats = following is None or takes_pixels
        # Bytes have no sign, so only a rectifier can give them.
        layer.gives_bytes = not (layer.gives_floats or given.shortcut) and following.byte_unit > 0
        out_unit = 1 if layer.gives_floats else following.byte_unit or ACTIVATION_UNIT
        self.held.append(pack_layer(layer, weights, steps * out_unit / unit, given.bias * out_unit))
        layer.stride, layer.padding, layer.shortcut = given.stride, given.padding, given.shortcut
        if self.slides:
            self.window += (side - 1) * self.stride
            self.stride *= layer.stride
        if not 0 < self.window <= MAX_WINDOW:
            raise ValueError(f"a window is at most {MAX_WINDOW} pixels wide")
        self.depth, self.outputs = self.depth + 1, outputs

    cdef int threads_for(self, Py_ssize_t windows, int threads):
        """One, if the job would be over before a second had woken."""
        return threads if windows > 1 and windows * self.products > WORTH_SHARING else 1

    cdef Py_ssize_t buffer_floats(self, Py_ssize_t pictures, Py_ssize_t rows, Py_ssize_t columns):
        """The size of each of the BUFFERS that `run` works in."""
        cdef Py_ssize_t most = pictures * rows * columns + 3 * (columns + 3 * LANES), i, border
        cdef Py_ssize_t padded
        for i in range(self.depth):
            border = 2 * self.layers[i].padding
            padded = pictures * (rows + border) * (columns + border)
            most = max(most, padded * self.layers[i].inputs)
            rows = places_along(&self.layers[i], rows)
            columns = places_along(&self.layers[i], columns)
            most = max(most, pictures * rows * columns * self.layers[i].outputs)
        return blocks(most, 16) * 16

    cdef Grid run(self, Grid pixels, Py_ssize_t buffer, int threads) noexcept nogil:
        """The last layer's floats. `pixels.values` is the first buffer, and is overwritten."""
        cdef float* work = <float*>pixels.values
        cdef float* spare = work + 3 * buffer
        cdef Py_ssize_t area = pixels.rows * pixels.columns, i, now = 1
        cdef Grid grid = pixels
        grid.values = work + buffer
        if self.slides:
            to_fixed_point(work, pixels.pictures * area, 0, PIXEL_UNIT, grid.values)
            grid = apply_layer(&self.layers[0], grid, NULL, NULL, work + 2 * buffer, threads)
            describe_patches(&self.layers[0], pixels, grid, spare, <int16_t*>(work + buffer))
            grid.values = work + buffer
        else:
            for i in range(pixels.pictures):
                standardise(work + i * area, area, self.noise, <int16_t*>grid.values + i * area)
        for i in range(self.slides, self.depth):
            grid = apply_layer(
                &self.layers[i], grid, <int16_t*>(work + (now + 2) % 3 * buffer), spare,
                work + (now + 1) % 3 * buffer, threads,
            )
            now += 1
        return grid

    cdef void run_windows(
        self, const float* windows, Py_ssize_t count, float* out, float* work, Py_ssize_t buffer,
        int threads,
    ) noexcept nogil:
        memcpy(work, windows, count * self.window * self.window * sizeof(float))
        cdef Grid grid = self.run(Grid(count, self.window, self.window, work), buffer, threads)
        memcpy(out, grid.values, count * self.outputs * sizeof(float))

    def __call__(self, const float[:, :, ::1] windows, int threads):
        """The (n, outputs) of (n, window, window) grey levels."""
        if windows.shape[1] != self.window or windows.shape[2] != self.window:
            raise ValueError(f"this network takes windows {self.window} pixels wide")
        cdef Py_ssize_t count = windows.shape[0], start = 0, stop, i
        cdef int workers = self.threads_for(count, threads)
        cdef Py_ssize_t group = group_size(count, workers, 3)
        cdef Py_ssize_t buffer = self.buffer_floats(group, self.window, self.window)
        cdef float[:, ::1] work = scratch(workers, BUFFERS * buffer)
        result = np.empty((count, self.outputs), np.float32)
        cdef float[:, ::1] out = result
        if count == 1:    # the threads share each layer instead
            with nogil:
                self.run_windows(&windows[0, 0, 0], 1, &out[0, 0], &work[0, 0], buffer, threads)
            return result
        while start * group < count:
            stop = min(start + TASKS_BETWEEN_SIGNALS, blocks(count, group))
            for i in prange(start, stop, nogil=True, num_threads=workers, schedule="dynamic"):
                self.run_windows(
                    &windows[i * group, 0, 0], min(group, count - i * group), &out[i * group, 0],
                    &work[threadid(), 0], buffer, 1,
                )
            PyErr_CheckSignals()
            start = stop
        return result
