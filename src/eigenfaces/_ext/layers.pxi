# A convolution in fixed point: the one layer of which every network here is made.
#
# Data is (pictures, rows, columns, channels). A layer reads side × side places at a time, which
# is `side` runs of contiguous numbers, so one matrix kernel serves every layer. A layer that takes
# bytes is laid out as one with half as many inputs, each of two bytes.
#
# Needs vector.pxi.

from cython.parallel cimport prange
from libc.stdint cimport int16_t
from libc.string cimport memcpy, memset

import numpy as np

cdef extern from "fixed_point.h" nogil:
    # As with `vec`, Cython sees one number where the C compiler sees a vector.
    ctypedef int pairs
    ctypedef int pair_sums
    pairs load_pairs(const int16_t* p)
    pairs splat_pair(const int16_t* p)
    pair_sums no_sums()
    pair_sums add_products(pair_sums sums, pairs a, pairs b)
    vec totals(pair_sums sums)
    vec load_shorts(const int16_t* p)
    void store_shorts(int16_t* p, vec v)
    enum:
        MULTIPLIES_BYTES
    pair_sums add_byte_products(pair_sums sums, pairs inputs, pairs weights)
    pair_sums widened(pair_sums sums)
    void store_channels(int16_t* p, const vec* v, int vectors)
    void store_byte_channels(void* values, size_t at, const vec* v, int vectors)
    vec load_stored_bytes(const void* values, size_t at)

cdef enum:
    CHANNEL_BLOCK = 16    # every layer's width is a multiple of this
    PLACES_AT_ONCE = 16 * ROWS    # that share a panel of weights while it is in the cache
    WORTH_SHARING = 1_500_000     # multiply-adds
    # What 1.0 is in fixed point. 16 bits then hold ±4096 grey levels, and batch-normalised
    # activations to ±64.
    PIXEL_UNIT = 8
    ACTIVATION_UNIT = 512

channel_block = CHANNEL_BLOCK

cdef struct Layer:
    Py_ssize_t side, stride, padding, inputs, outputs
    Py_ssize_t panel          # output channels that are stored, and summed, together
    const int16_t* weights    # (outputs / panel, side, pairs in a run, panel, 2)
    const float* scale        # output = sum × scale + bias
    const float* bias
    bint shortcut             # adds the input of the layer before
    float shortcut_scale      # if that input is bytes, what brings them to this layer's unit
    bint takes_bytes, gives_bytes, gives_floats

cdef struct Grid:
    Py_ssize_t pictures, rows, columns
    void* values


cdef object pack_layer(Layer* layer, weights, scale, bias):
    """Point `layer` at its (side, side, inputs, outputs) integers, and return their memory."""
    if layer.takes_bytes:
        weights = weights[:, :, 0::2].view(np.uint8) + 256 * weights[:, :, 1::2].astype(np.int16)
    side, _, inputs, outputs = weights.shape
    layer.side, layer.inputs, layer.outputs = side, inputs, outputs
    layer.panel = LANES if outputs % (2 * LANES) else 2 * LANES
    runs = weights.reshape(side, side * inputs, outputs)
    if side * inputs % 2:
        runs = np.pad(runs, ((0, 0), (0, 1), (0, 0)))
    cdef float[:, ::1] memory = aligned(1, 2 * outputs + runs.size // 2)
    floats = np.asarray(memory)[0]
    floats[:outputs], floats[outputs:2 * outputs] = scale, bias
    panels = floats[2 * outputs:].view(np.int16).reshape(outputs // layer.panel, -1, layer.panel, 2)
    for half in range(2):
        rows = runs[:, half::2].reshape(-1, outputs // layer.panel, layer.panel)
        panels[..., half] = rows.transpose(1, 0, 2)
    layer.scale, layer.bias = &memory[0, 0], &memory[0, layer.outputs]
    layer.weights = <const int16_t*>&memory[0, 2 * layer.outputs]
    return memory


cdef inline void multiply_rows(
    const Layer* layer, const int16_t** rows, Py_ssize_t pitch, const int16_t* weights,
    const int height, const int vectors, const bint of_bytes, pair_sums* out,
) noexcept nogil:
    """`height` places × `vectors` vectors of channels, summed in registers."""
    cdef pair_sums[ROWS][2] sums
    cdef pairs[2] weight
    cdef pairs inputs
    cdef Py_ssize_t run = 2 * blocks(layer.side * layer.inputs, 2), i = 0, end = run, r, j
    cdef const int16_t* last = weights + vectors * LANES * layer.side * run
    for r in range(height):
        for j in range(vectors):
            sums[r][j] = no_sums()
    while True:    # over all runs, which can be too short to pay for a loop each
        for j in range(vectors):
            weight[j] = load_pairs(weights + j * 2 * LANES)
        for r in range(height):
            inputs = splat_pair(rows[r] + i)
            for j in range(vectors):
                if of_bytes:
                    sums[r][j] = add_byte_products(sums[r][j], inputs, weight[j])
                else:
                    sums[r][j] = add_products(sums[r][j], inputs, weight[j])
        weights, i = weights + vectors * 2 * LANES, i + 2
        if i == end:
            if weights == last:
                break
            end += pitch
            i = end - run
    for r in range(height):
        for j in range(vectors):
            out[r * vectors + j] = widened(sums[r][j]) if of_bytes else sums[r][j]


cdef inline void multiply_places(
    const Layer* layer, const int16_t** rows, Py_ssize_t count, Py_ssize_t pitch,
    Py_ssize_t channel, const int vectors, pair_sums* out,
) noexcept nogil:
    cdef const int16_t* weights = (
        layer.weights + channel * layer.side * 2 * blocks(layer.side * layer.inputs, 2)
    )
    while count > ROWS // 2:
        if layer.takes_bytes:
            multiply_rows(layer, rows, pitch, weights, ROWS, vectors, True, out)
        else:
            multiply_rows(layer, rows, pitch, weights, ROWS, vectors, False, out)
        rows, out, count = rows + ROWS, out + ROWS * vectors, count - ROWS
    if count > 0 and layer.takes_bytes:    # the last layers of a lone window have few places
        multiply_rows(layer, rows, pitch, weights, ROWS // 2, vectors, True, out)
    elif count > 0:
        multiply_rows(layer, rows, pitch, weights, ROWS // 2, vectors, False, out)


cdef inline void store_places(
    Layer layer, const pair_sums* sums, Py_ssize_t count, Py_ssize_t channel, const int vectors,
    Py_ssize_t at, const int16_t* earlier, void* out,
) noexcept nogil:
    """A panel's sums as outputs, in the form that the next layer takes."""
    cdef vec[2] scale, bias, values
    cdef Py_ssize_t place, j
    for j in range(vectors):
        scale[j] = load(layer.scale + channel + j * LANES)
        bias[j] = load(layer.bias + channel + j * LANES)
    for place in range(count):
        for j in range(vectors):
            values[j] = totals(sums[place * vectors + j]) * scale[j] + bias[j]
        if layer.gives_bytes:
            store_byte_channels(out, at, values, vectors)
        elif layer.gives_floats:
            for j in range(vectors):
                store(<float*>out + at + j * LANES, values[j])
        else:
            for j in range(vectors):
                if not layer.shortcut:
                    values[j] = vmax(values[j], splat(0))
                elif layer.shortcut_scale:
                    values[j] += load_stored_bytes(earlier, at + j * LANES) * layer.shortcut_scale
                else:
                    values[j] += load_shorts(earlier + at + j * LANES)
            store_channels(<int16_t*>out + at, values, vectors)
        at += layer.outputs


cdef void apply_panel(
    const Layer* layer, const int16_t** rows, Py_ssize_t count, Py_ssize_t pitch, Py_ssize_t panel,
    Py_ssize_t first, const int16_t* earlier, void* out,
) noexcept nogil:
    """One panel of channels, at `count` places from `first`."""
    cdef pair_sums[2 * PLACES_AT_ONCE] sums
    cdef Py_ssize_t channel = panel * layer.panel, at = first * layer.outputs + channel
    # Constants let the compiler unroll, and leave out what this build cannot need.
    if CHANNEL_BLOCK % (2 * LANES) and layer.panel == LANES:
        multiply_places(layer, rows, count, pitch, channel, 1, sums)
        store_places(layer[0], sums, count, channel, 1, at, earlier, out)
    else:
        multiply_places(layer, rows, count, pitch, channel, 2, sums)
        store_places(layer[0], sums, count, channel, 2, at, earlier, out)


cdef inline Py_ssize_t places_along(const Layer* layer, Py_ssize_t length) noexcept nogil:
    return (length + 2 * layer.padding - layer.side) // layer.stride + 1


cdef Grid zero_padded(const Layer* layer, Grid source, void* out) noexcept nogil:
    cdef Py_ssize_t border = layer.padding, place = layer.inputs * sizeof(int16_t), picture, y, row
    cdef Grid result = Grid(
        source.pictures, source.rows + 2 * border, source.columns + 2 * border, out
    )
    memset(out, 0, result.pictures * result.rows * result.columns * place)
    for picture in range(source.pictures):
        for y in range(source.rows):
            row = picture * result.rows + y + border
            memcpy(
                <char*>out + (row * result.columns + border) * place,
                <char*>source.values + (picture * source.rows + y) * source.columns * place,
                source.columns * place,
            )
    return result


cdef Grid apply_layer(
    const Layer* layer, Grid source, const int16_t* earlier, void* spare, void* out, int threads
) noexcept nogil:
    """The layer's outputs, in `out`. A shortcut adds `earlier`, and padding uses `spare`."""
    cdef Grid result = Grid(
        source.pictures, places_along(layer, source.rows), places_along(layer, source.columns), out
    )
    if layer.padding:
        source = zero_padded(layer, source, spare)
    cdef Py_ssize_t pitch = source.columns * layer.inputs, step = layer.stride * layer.inputs
    cdef Py_ssize_t places = result.pictures * result.rows * result.columns
    cdef Py_ssize_t picture = 0, y = 0, x = 0, first = 0, count, r, panel
    cdef Py_ssize_t panels = layer.outputs // layer.panel
    cdef Py_ssize_t products = layer.side * layer.side * layer.inputs * layer.outputs
    cdef const int16_t* values = <const int16_t*>source.values
    cdef const int16_t* place = values
    cdef const int16_t* rows[PLACES_AT_ONCE + ROWS]
    while first < places:
        count = min(places - first, <Py_ssize_t>PLACES_AT_ONCE)
        for r in range(count):
            rows[r] = place
            x, place = x + 1, place + step
            if x == result.columns:
                x, y = 0, y + 1
                if y == result.rows:
                    y, picture = 0, picture + 1
                place = values + (picture * source.rows + y * layer.stride) * pitch
        for r in range(ROWS):
            rows[count + r] = values
        if threads > 1 and count * products > WORTH_SHARING:
            for panel in prange(panels, num_threads=threads, schedule="static"):
                apply_panel(layer, rows, count, pitch, panel, first, earlier, out)
        else:
            for panel in range(panels):
                apply_panel(layer, rows, count, pitch, panel, first, earlier, out)
        first += count
    return result


cdef void to_fixed_point(
    const float* values, Py_ssize_t count, float offset, float unit, void* out
) noexcept nogil:
    """(values − offset) × unit, in whole vectors."""
    cdef Py_ssize_t b
    for b in range(blocks(count, LANES)):
        store_shorts(<int16_t*>out + b * LANES, (load(values + b * LANES) - offset) * unit)
