# Antialiased resizing with a triangle filter, as Pillow's BILINEAR defines it.
#
# Needs vector.pxi, common.pxi (blend_rows, pixel, store_first).

from cython.parallel cimport prange, threadid
from libc.math cimport ceil, fabs, floor
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

import functools

cdef struct Taps:
    Py_ssize_t count    # source pixels that make one output pixel
    const int* first    # the first of them, for each output pixel
    const float* weights    # (outputs, count)


@functools.lru_cache(maxsize=128)
def tap_table(Py_ssize_t inputs, Py_ssize_t outputs):
    """The weights of `Taps`, and then its `first`, as bytes. An album's photos share sizes."""
    cdef double step = <double>inputs / outputs
    cdef double reach = max(step, 1.0), centre, total
    cdef Py_ssize_t count = min(<Py_ssize_t>ceil(2 * reach), inputs), i, t, first
    cdef Py_ssize_t padded = blocks(outputs, LANES) * LANES    # with weights of zero
    memory = bytearray(padded * (count + 1) * sizeof(float))
    cdef float* table = <float*><char*>memory
    cdef float* weights
    for i in range(outputs):
        centre = (i + 0.5) * step - 0.5
        first = min(max(<Py_ssize_t>floor(centre - reach) + 1, 0), inputs - count)
        (<int*>table)[padded * count + i] = first
        weights = table + i * count
        total = 0
        for t in range(count):
            weights[t] = max(reach - fabs(first + t - centre), 0.0)
            total += weights[t]
        total = 1 / total
        for t in range(count):
            weights[t] *= total
    return bytes(memory)


cdef object make_taps(Taps* taps, Py_ssize_t inputs, Py_ssize_t outputs):
    """Fill in `taps`, and return the memory that it points into."""
    cdef bytes memory = tap_table(inputs, outputs)
    cdef Py_ssize_t padded = blocks(outputs, LANES) * LANES
    taps.count, taps.weights = len(memory) // (padded * sizeof(float)) - 1, <float*><char*>memory
    taps.first = <const int*>(taps.weights + padded * taps.count)
    return memory


cdef void resample_band(
    const pixel* source, Py_ssize_t width, const Taps* down, const Taps* across,
    Py_ssize_t top, Py_ssize_t rows, float* out, Py_ssize_t out_width, float* work,
) noexcept nogil:
    """Up to LANES output rows. They are transposed so that both passes work on whole vectors."""
    cdef Py_ssize_t pitch = blocks(width, LANES) * LANES, r, x, b, t
    cdef vec* columns = <vec*>(work + LANES * pitch)
    cdef vec[LANES] block
    for r in range(rows):
        store(work + (r + 1) * pitch - LANES, splat(0))
        blend_rows(
            source + down.first[top + r] * width, width, width,
            down.weights + (top + r) * down.count, down.count, work + r * pitch,
        )
    memset(work + rows * pitch, 0, (LANES - rows) * pitch * sizeof(float))
    for b in range(pitch // LANES):
        for r in range(LANES):
            block[r] = load(work + r * pitch + b * LANES)
        transpose(block)
        for r in range(LANES):
            columns[b * LANES + r] = block[r]
    for b in range(blocks(out_width, LANES)):
        x = b * LANES
        for r in range(LANES):
            block[r] = splat(0)
        for t in range(across.count):
            for r in range(LANES):
                block[r] += (
                    across.weights[(x + r) * across.count + t] * columns[across.first[x + r] + t]
                )
        transpose(block)
        for r in range(rows):
            store_first(out + (top + r) * out_width + x, block[r], out_width - x)


def resample(const pixel[:, ::1] source, float[:, ::1] out, int threads):
    """Resize `source` to the shape of `out`."""
    cdef Py_ssize_t width = source.shape[1], rows = out.shape[0], band
    cdef float whole = 1
    if min(source.shape[0], width, rows, out.shape[1], threads) < 1:
        raise ValueError("cannot resize an empty picture")
    if source.shape[0] == rows and width == out.shape[1]:
        for band in prange(rows, nogil=True, num_threads=threads):
            blend_rows(&source[band, 0], width, width, &whole, 1, &out[band, 0])
        return
    cdef Taps down, across
    _held = make_taps(&down, source.shape[0], rows), make_taps(&across, width, out.shape[1])
    cdef float[:, ::1] work = scratch(threads, 2 * LANES * (width + LANES))
    for band in prange(blocks(rows, LANES), nogil=True, num_threads=threads, schedule="guided"):
        resample_band(
            &source[0, 0], width, &down, &across, band * LANES, min(LANES, rows - band * LANES),
            &out[0, 0], out.shape[1], &work[threadid(), 0],
        )
