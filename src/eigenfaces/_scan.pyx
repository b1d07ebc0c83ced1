# The textbook scan: the error of every window of a photo, tile by tile.
#
# Write a stretched window as x = gain · w + level, where w is the window less its mean. Then
#     c[j]         = gain · (w · eigenface[j]) + level · sum(eigenface[j]) − eigenface[j] · mean
#     ‖x − mean‖²  = gain² ‖w‖² − 2 gain (w · mean) + ‖mean − level‖²
#     d · mse      = ‖x − mean‖² − ‖c‖²
# so a window needs only its moments and its correlations with the eigenfaces and the mean.
# ‖c‖² is the same for any rotation of the eigenfaces. They come rotated so that the last two
# terms of c[j] vanish beyond the first two, and the rest need only be squared and summed.
#
# The photo is cut into overlapping bands, each as wide as a tile, which are laid end to end. A tile
# that has room left at the foot of one band goes on with the next.
#
# Needs vector.pxi, common.pxi (pixel, store_first), fft.pxi (Fourier, cvec, make_fourier,
# transform_strip, transform_tile, turn_strip), moments.pxi (Moments, slide, slide_across).

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.string cimport memset

import numpy as np

cdef enum Penalty:  # in the order of spaces.pixels.PENALTIES
    VARIANCE, STD, NONE

cdef struct Scan:
    Fourier fourier
    Py_ssize_t width, height    # of a window
    Py_ssize_t pairs            # of filters: two eigenfaces, the mean, the other eigenfaces
    const cvec* spectra
    bint stretch
    float flat                  # a window whose range is no more than this has no error
    float mean_level, mean_energy    # the mean face's mean, and its squared norm about that
    float mean_length
    float[2] sums, offsets      # sum(eigenface) and eigenface · mean, for the first two

cdef struct Bands:
    Py_ssize_t width, height    # of the photo
    Py_ssize_t rows, columns    # of its windows
    Py_ssize_t wide, count      # the columns of windows in a band, and the bands

cdef struct Tile:
    Py_ssize_t top              # counted along all the bands
    Py_ssize_t rows, columns    # of windows
    float offset                # taken off the pixels, so that the transforms round less
    float* pixels
    vec* first                  # correlations, as strips: with the first eigenface,
    vec* second                 # the second,
    vec* with_mean              # the mean face,
    vec* rest                   # and the sum of the squares of the others
    cvec* spectrum
    cvec* halfway
    cvec* strip


cdef inline Py_ssize_t tile_floats(Py_ssize_t side) noexcept nogil:
    return 9 * side * side + 8 * side * LANES


cdef inline (Py_ssize_t, Py_ssize_t) place_of(const Bands* bands, Py_ssize_t row) noexcept nogil:
    """The (left, top) in the photo of a row of the bands."""
    return row // bands.height * bands.wide, row % bands.height


cdef void load_tile(
    const Scan* scan, const pixel* photo, const Bands* bands, Tile* tile
) noexcept nogil:
    cdef Py_ssize_t side = scan.fourier.side, height = tile.rows + scan.height - 1
    cdef Py_ssize_t y, x, left, top, width
    cdef float offset = 0
    for y in range(4):
        left, top = place_of(bands, tile.top + (2 * y + 1) * height // 8)
        width = min(side, bands.width - left)
        for x in range(4):
            offset += photo[top * bands.width + left + (2 * x + 1) * width // 8]
    offset /= 16
    tile.offset = offset
    for y in range(height):
        left, top = place_of(bands, tile.top + y)
        width = min(side, bands.width - left)
        for x in range(width):
            tile.pixels[y * side + x] = photo[top * bands.width + left + x] - offset
        memset(tile.pixels + y * side + width, 0, (side - width) * sizeof(float))
    memset(tile.pixels + height * side, 0, (side - height) * side * sizeof(float))


cdef void correlate_tile(const Scan* scan, const Tile* tile) noexcept nogil:
    cdef const Fourier* plan = &scan.fourier
    cdef Py_ssize_t side = plan.side, strips = side // LANES, rows = tile.rows
    cdef Py_ssize_t wanted = blocks(tile.columns, LANES), pair, s, y
    cdef cvec* strip = tile.strip
    cdef vec* rest
    transform_tile(plan, tile.pixels, NULL, strip, tile.spectrum)
    for pair in range(scan.pairs):
        for s in range(strips):
            transform_strip(
                plan, scan.spectra + (pair * strips + s) * side, tile.spectrum + s * side, strip
            )
            turn_strip(plan, strip, s, wanted, tile.halfway)
        for s in range(wanted):
            transform_strip(plan, tile.halfway + s * side, NULL, strip)
            rest = tile.rest + s * rows
            if pair == 0:
                for y in range(rows):
                    tile.first[s * rows + y], tile.second[s * rows + y] = strip[y].re, strip[y].im
            elif pair == 1:
                for y in range(rows):
                    tile.with_mean[s * rows + y], rest[y] = strip[y].re, strip[y].im * strip[y].im
            else:
                for y in range(rows):
                    rest[y] = rest[y] + strip[y].re * strip[y].re + strip[y].im * strip[y].im


cdef inline vec window_errors(
    const Scan* scan, const Tile* tile, Py_ssize_t at, const Moments* window, Penalty penalty
) noexcept nogil:
    cdef float area = scan.width * scan.height
    cdef vec spread = window.high - window.low
    cdef vec gain = splat(1), level = window.mean + tile.offset
    if scan.stretch:
        gain = splat(255) / spread
        level = gain * (window.mean - window.low)
    cdef vec first = gain * tile.first[at] + level * scan.sums[0] - scan.offsets[0]
    cdef vec second = gain * tile.second[at] + level * scan.sums[1] - scan.offsets[1]
    cdef vec brighter = level - scan.mean_level
    cdef vec from_mean = (
        gain * (gain * area * window.variance - splat(2 * scan.mean_length) * tile.with_mean[at])
        + area * brighter * brighter + scan.mean_energy
    )
    cdef vec error = from_mean - first * first - second * second - gain * gain * tile.rest[at]
    error = vmax(error, splat(0)) * <float>(1 / area)
    if penalty != NONE:
        error *= vsqrt(vmax(from_mean, splat(0)))
        error /= window.variance if penalty == VARIANCE else vsqrt(window.variance)
    return where_above(spread, splat(scan.flat), error, splat(INFINITY))


cdef void scan_tile(
    const Scan* scan, const pixel* photo, const Bands* bands, Py_ssize_t start,
    Penalty penalty, float* out, float* work,
) noexcept nogil:
    cdef Py_ssize_t side = scan.fourier.side, area = side * side, s, y, left, top
    cdef Py_ssize_t rows = min(side, bands.count * bands.height - start) - scan.height + 1
    cdef Py_ssize_t columns = min(bands.wide, bands.columns - place_of(bands, start)[0])
    cdef Tile tile
    tile.top, tile.rows, tile.columns, tile.pixels = start, rows, columns, work
    tile.first, tile.second = <vec*>(work + area), <vec*>(work + 2 * area)
    tile.with_mean, tile.rest = <vec*>(work + 3 * area), <vec*>(work + 4 * area)
    tile.spectrum, tile.halfway = <cvec*>(work + 5 * area), <cvec*>(work + 7 * area)
    tile.strip = <cvec*>(work + 9 * area)
    load_tile(scan, photo, bands, &tile)
    correlate_tile(scan, &tile)

    # The transforms are done with their memory, and it is in cache.
    cdef Moments* across = <Moments*>tile.spectrum
    cdef Moments* windows = <Moments*>tile.strip
    slide_across(tile.pixels, side, scan.width, rows + scan.height - 1, columns, windows, across)
    for s in range(blocks(columns, LANES)):
        slide(across + s * side, scan.height, rows, windows)
        left, top = place_of(bands, start)
        left += s * LANES
        for y in range(rows):
            if top < bands.rows and left < bands.columns:
                store_first(
                    out + top * bands.columns + left,
                    window_errors(scan, &tile, s * rows + y, &windows[y], penalty),
                    min(columns - s * LANES, bands.columns - left),
                )
            top += 1
            if top == bands.height:
                left, top = left + bands.wide, 0


cdef list tile_starts(const Bands* bands, Py_ssize_t tall):
    """The first row of each tile, if one holds that many rows of windows."""
    cdef Py_ssize_t start = 0
    starts = []
    while start < bands.count * bands.height:
        starts.append(start)
        start += tall
        if start % bands.height >= bands.rows:  # these windows would lie in two bands
            start += bands.height - start % bands.height
    return starts


cdef class Scanner:
    """A face space prepared for scanning with tiles of one size.

    `mean` is (h, w), and `eigenfaces` (k, h, w) with k ≥ 2, rotated as described above.
    """

    cdef Scan scan
    cdef object held

    def __cinit__(self, mean, eigenfaces, bint stretch, float flat, Py_ssize_t side):
        cdef Scan* scan = &self.scan
        tables = make_fourier(&scan.fourier, side)
        scan.height, scan.width = mean.shape
        if not (0 < scan.height <= side and 0 < scan.width <= side):
            raise ValueError("the window does not fit in the tile")
        scan.stretch, scan.flat = stretch, flat
        scan.mean_level, scan.mean_energy = mean.mean(), mean.var() * mean.size
        cdef Py_ssize_t j
        for j in range(2):
            scan.sums[j], scan.offsets[j] = eigenfaces[j].sum(), (eigenfaces[j] * mean).sum()

        # At unit length, or its rounding would swamp the eigenface that shares its transform.
        scan.mean_length = max(np.sqrt(scan.mean_energy), 1)
        filters = np.concatenate([eigenfaces[:2], mean[None] / scan.mean_length, eigenfaces[2:]])
        filters = (filters - filters.mean(axis=(1, 2), keepdims=True)) / (side * side)
        scan.pairs = blocks(len(filters), 2)
        cdef float[:, ::1] spectra = aligned(scan.pairs, 2 * side * side)
        cdef float[:, ::1] work = scratch(1, 2 * side * LANES)
        cdef float[:, :, ::1] pair
        for j in range(scan.pairs):
            padded, two = np.zeros((2, side, side), np.float32), filters[2 * j:2 * j + 2]
            padded[:len(two), :scan.height, :scan.width] = two
            pair = padded
            transform_tile(
                &scan.fourier, &pair[0, 0, 0], &pair[1, 0, 0],
                <cvec*>&work[0, 0], <cvec*>&spectra[j, 0],
            )
        scan.spectra = <cvec*>&spectra[0, 0]
        self.held = tables, spectra

    def errors(self, const pixel[:, ::1] photo, int penalty, float[:, ::1] out, int threads):
        """Write the error of each window of `photo` to `out`, (H − h + 1, W − w + 1)."""
        cdef const Scan* scan = &self.scan
        cdef Py_ssize_t side = scan.fourier.side, rows = out.shape[0], columns = out.shape[1]
        if (rows + scan.height - 1, columns + scan.width - 1) != (photo.shape[0], photo.shape[1]):
            raise ValueError("the map does not match the photo")
        cdef Py_ssize_t wide = side - scan.width + 1
        cdef Bands bands = Bands(
            photo.shape[1], photo.shape[0], rows, columns, wide, blocks(columns, wide)
        )
        cdef Py_ssize_t[::1] tops = np.array(tile_starts(&bands, side - scan.height + 1), np.intp)
        cdef Py_ssize_t tiles = len(tops)
        threads = max(min(threads, tiles), 1)
        cdef float[:, ::1] work = scratch(threads, tile_floats(side))
        # Come up for Ctrl-C about ten times a second.
        cdef Py_ssize_t batch = threads * (1 + (1 << 25) // (side * side * scan.pairs))
        cdef Py_ssize_t start = 0, stop, tile
        while start < tiles:
            stop = min(start + batch, tiles)
            for tile in prange(start, stop, nogil=True, num_threads=threads, schedule="dynamic"):
                scan_tile(
                    scan, &photo[0, 0], &bands, tops[tile], <Penalty>penalty, &out[0, 0],
                    &work[threadid(), 0],
                )
            PyErr_CheckSignals()
            start = stop
