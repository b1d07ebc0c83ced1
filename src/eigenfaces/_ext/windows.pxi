# Samples turned squares from a picture. Beyond its edges, the picture repeats them.
#
# Needs vector.pxi, common.pxi (clamp, pixel).

from cython.parallel cimport prange
from libc.math cimport hypotf
from libc.string cimport memcpy, memset

import numpy as np

cdef enum:
    RUN = 192             # pixels of a window that are placed at once
    MOST_SAMPLES = 5      # across one pixel of a window

cdef struct Placement:    # in the picture's pixels
    float x, y            # the window's centre
    float right_x, right_y, down_x, down_y    # from one of its pixels to the next


cdef void sample_window(
    const pixel* pixels, int width, int height, Placement at, Py_ssize_t side, float gain,
    bint adds, float* out,
) noexcept nogil:
    """Write gain × a bilinear sample for each pixel, or add that to what is there."""
    cdef float middle = (side - 1) / 2.0, half = 0.5, per_row = 1.0 / side
    cdef float u, v, x, y, upper, lower
    cdef int beside = width > 1, below = width if height > 1 else 0
    cdef int last_row = max(height - 2, 0), j, count, row, column, top, left, wraps
    cdef int[RUN] offsets
    cdef float[RUN] across, down
    cdef pixel[RUN][2] above, under    # the pairs of pixels around each sample
    cdef const pixel* near
    cdef Py_ssize_t run
    for run in range(blocks(side * side, RUN)):
        top, left = run * RUN // side, run * RUN % side
        count = min(side * side - run * RUN, <Py_ssize_t>RUN)
        # The scattered reads have a loop to themselves, so that the other two vectorise.
        for j in range(count):
            wraps = <int>((left + j + half) * per_row)
            u, v = left + j - wraps * <int>side - middle, top + wraps - middle
            x = clamp(at.x - half + at.right_x * u + at.down_x * v, 0, width - 1)
            y = clamp(at.y - half + at.right_y * u + at.down_y * v, 0, height - 1)
            column, row = min(<int>x, width - 1 - beside), min(<int>y, last_row)
            offsets[j], across[j], down[j] = row * width + column, x - column, y - row
        for j in range(count):
            near = pixels + offsets[j]
            if beside:
                memcpy(above[j], near, 2 * sizeof(pixel))
                memcpy(under[j], near + below, 2 * sizeof(pixel))
            else:
                above[j][0] = above[j][1] = near[0]
                under[j][0] = under[j][1] = near[below]
        if not adds:
            memset(out, 0, count * sizeof(float))
        for j in range(count):
            upper = above[j][0] + across[j] * (above[j][1] - above[j][0])
            lower = under[j][0] + across[j] * (under[j][1] - under[j][0])
            out[j] += gain * (upper + down[j] * (lower - upper))
        out += count


cdef void average_window(
    const pixel* pixels, int width, int height, Placement at, Py_ssize_t side, float* out
) noexcept nogil:
    """Each pixel as the mean of enough samples across it to keep a large face from aliasing."""
    cdef int samples = <int>clamp(hypotf(at.right_x, at.right_y) / 1.5 + 1, 1, MOST_SAMPLES), i
    cdef Placement moved = at
    cdef float u, v
    for i in range(samples * samples):
        u, v = (i % samples + 0.5) / samples - 0.5, (i // samples + 0.5) / samples - 0.5
        moved.x = at.x + u * at.right_x + v * at.down_x
        moved.y = at.y + u * at.right_y + v * at.down_y
        sample_window(pixels, width, height, moved, side, 1.0 / (samples * samples), i > 0, out)


def cut_windows(
    const pixel[:, ::1] picture, const float[:, ::1] placements, Py_ssize_t side, int threads
):
    """The (n, side, side) windows at (n, 6) placements."""
    cdef Py_ssize_t height = picture.shape[0], width = picture.shape[1], i
    if not 0 < height * width < 2**31 or placements.shape[1] != 6 or side < 1:
        raise ValueError("windows need a picture, a side and rows of six numbers")
    result = np.empty((placements.shape[0], side, side), np.float32)
    cdef float[:, :, ::1] out = result
    for i in prange(out.shape[0], nogil=True, num_threads=threads, schedule="dynamic"):
        average_window(
            &picture[0, 0], width, height, (<const Placement*>&placements[i, 0])[0], side,
            &out[i, 0, 0],
        )
    return result
