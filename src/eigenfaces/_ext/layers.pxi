# A convolution in fixed point: the one layer of which every network here is made.
#
# Data is (pictures, rows, columns, channels). A layer reads side × side places at a time, which
# is `side` runs of contiguous numbers, so one matrix kernel serves every layer. A layer that takes
# bytes is laid out as one with half as many inputs, each of two bytes.
#
# Needs vector.pxi.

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
    void store_bytes(void* values, size_t at, vec v)
    vec load_stored_bytes(const void* values, size_t at)

cdef enum:
    CHANNEL_BLOCK = 16    # every layer's width is a multiple of this
    PLACES_AT_ONCE = 16 * ROWS    # that share a panel of weights while it is in the cache

channel_block = CHANNEL_BLOCK

cdef struct Layer:
    Py_ssize_t side, stride, padding, inputs, outputs
    Py_ssize_t panel          # output channels that are stored, and summed, together
    const int16_t* weights    # (outputs / panel, side, pairs in a run, panel, 2)
    const float* scale        # output = sum × scale + bias
    const float* bias
    float floor               # 0 for a rectifier, −infinity for none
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
    const Layer* layer, const int16_t** rows, Py_ssize_t pitch, Py_ssize_t channel,
    const int height, const int vectors, const bint of_bytes, Py_ssize_t first,
    const int16_t* earlier, void* out,
) noexcept nogil:
    """`height` places from `first` × `vectors` vectors of channels, summed in registers."""
    cdef pair_sums[ROWS][2] sums
    cdef pairs[2] weight
    cdef pairs inputs
    cdef Py_ssize_t run = blocks(layer.side * layer.inputs, 2), outputs = layer.outputs
    cdef Py_ssize_t y, i, r, j, at = first * outputs + channel
    cdef const int16_t* weights = layer.weights + channel * layer.side * run * 2
    cdef vec[2] scale, bias
    cdef vec floor = splat(layer.floor), added
    for r in range(height):
        for j in range(vectors):
            sums[r][j] = no_sums()
    for y in range(layer.side):
        for i in range(y * pitch, y * pitch + 2 * run, 2):
            for j in range(vectors):
                weight[j] = load_pairs(weights + j * 2 * LANES)
            for r in range(height):
                inputs = splat_pair(rows[r] + i)
                for j in range(vectors):
                    if of_bytes:
                        sums[r][j] = add_byte_products(sums[r][j], inputs, weight[j])
                    else:
                        sums[r][j] = add_products(sums[r][j], inputs, weight[j])
            weights += vectors * 2 * LANES
    if of_bytes:
        for r in range(height):
            for j in range(vectors):
                sums[r][j] = widened(sums[r][j])
    for j in range(vectors):
        scale[j] = load(layer.scale + channel + j * LANES)
        bias[j] = load(layer.bias + channel + j * LANES)
    if layer.gives_floats:
        for r in range(height):
            for j in range(vectors):
                i = at + r * outputs + j * LANES
                store(<float*>out + i, totals(sums[r][j]) * scale[j] + bias[j])
    elif layer.gives_bytes:
        for r in range(height):
            for j in range(vectors):
                i = at + r * outputs + j * LANES
                store_bytes(out, i, totals(sums[r][j]) * scale[j] + bias[j])
    elif layer.shortcut:
        for r in range(height):
            for j in range(vectors):
                i = at + r * outputs + j * LANES
                if layer.shortcut_scale:
                    added = load_stored_bytes(earlier, i) * layer.shortcut_scale
                else:
                    added = load_shorts(earlier + i)
                store_shorts(<int16_t*>out + i, totals(sums[r][j]) * scale[j] + bias[j] + added)
    else:
        for r in range(height):
            for j in range(vectors):
                i = at + r * outputs + j * LANES
                store_shorts(
                    <int16_t*>out + i, vmax(totals(sums[r][j]) * scale[j] + bias[j], floor)
                )


cdef inline void multiply_places(
    const Layer* layer, const int16_t** rows, Py_ssize_t count, Py_ssize_t pitch,
    const bint of_bytes, Py_ssize_t first, const int16_t* earlier, void* out,
) noexcept nogil:
    cdef Py_ssize_t panel, group, channel, at
    cdef const int16_t** some
    for panel in range(layer.outputs // layer.panel):
        for group in range(blocks(count, ROWS)):
            channel, some, at = panel * layer.panel, rows + group * ROWS, first + group * ROWS
            if layer.panel == LANES:    # constants here let the compiler unroll
                multiply_rows(layer, some, pitch, channel, ROWS, 1, of_bytes, at, earlier, out)
            elif count - group * ROWS > ROWS // 2:
                multiply_rows(layer, some, pitch, channel, ROWS, 2, of_bytes, at, earlier, out)
            else:    # the last layers of a lone window have few places
                multiply_rows(layer, some, pitch, channel, ROWS // 2, 2, of_bytes, at, earlier, out)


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
    const Layer* layer, Grid source, const void* earlier, void* spare, void* out
) noexcept nogil:
    """Writes, and reads of `earlier`, up to ROWS − 1 places beyond the end of the result."""
    cdef Grid result = Grid(
        source.pictures, places_along(layer, source.rows), places_along(layer, source.columns), out
    )
    if layer.padding:
        source = zero_padded(layer, source, spare)
    cdef Py_ssize_t pitch = source.columns * layer.inputs, step = layer.stride * layer.inputs
    cdef Py_ssize_t places = result.pictures * result.rows * result.columns
    cdef Py_ssize_t picture = 0, y = 0, x = 0, first = 0, count, r
    cdef const int16_t* values = <const int16_t*>source.values
    cdef const int16_t* row = values
    cdef const int16_t* rows[PLACES_AT_ONCE + ROWS]
    while first < places:
        count = min(places - first, <Py_ssize_t>PLACES_AT_ONCE)
        for r in range(count):
            rows[r] = row + x * step
            x += 1
            if x == result.columns:
                x, y = 0, y + 1
                if y == result.rows:
                    y, picture = 0, picture + 1
                row = values + (picture * source.rows + y * layer.stride) * pitch
        for r in range(ROWS):
            rows[count + r] = values
        if layer.takes_bytes:
            multiply_places(layer, rows, count, pitch, True, first, <const int16_t*>earlier, out)
        else:
            multiply_places(layer, rows, count, pitch, False, first, <const int16_t*>earlier, out)
        first += count
    return result


cdef void to_fixed_point(
    const float* values, Py_ssize_t count, float offset, float unit, void* out
) noexcept nogil:
    """(values − offset) × unit, in whole vectors."""
    cdef Py_ssize_t b
    for b in range(blocks(count, LANES)):
        store_shorts(<int16_t*>out + b * LANES, (load(values + b * LANES) - offset) * unit)
