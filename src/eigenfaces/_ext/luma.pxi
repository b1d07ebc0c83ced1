# Colour to grey, to the bit as Pillow does it, without its two copies.
#
# Needs vector.pxi.

from cython.parallel cimport prange
from libc.stdint cimport uint8_t, uint16_t

import numpy as np


cdef inline void luma_row(
    const uint8_t* red, const Py_ssize_t step, const Py_ssize_t to_green, Py_ssize_t count,
    uint8_t* out,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef uint16_t r, g, b, high, low
    for x in range(count):
        r, g, b = red[x * step], red[x * step + to_green], red[x * step + 2 * to_green]
        # Each byte of Pillow's weights (19595, 38470, 7471) apart, so that the sums fit 16 bits.
        high, low = 76 * r + 150 * g + 29 * b, 139 * r + 70 * g + 47 * b
        out[x] = <uint16_t>(high + (low >> 8) + 128) >> 8


def luma(const uint8_t[:, :, :] rgb, int threads):
    """The (h, w) grey levels of (h, w, 3) bytes."""
    if rgb.shape[2] != 3 or not rgb.shape[1]:
        raise ValueError("a colour picture has pixels of three channels")
    result = np.empty((rgb.shape[0], rgb.shape[1]), np.uint8)
    cdef uint8_t[:, ::1] out = result
    cdef Py_ssize_t width = rgb.shape[1], step = rgb.strides[1], to_green = rgb.strides[2], y
    for y in prange(rgb.shape[0], nogil=True, num_threads=threads):
        # With constant strides, RGB and a reversed view of BGR are vectorised.
        if step == 3 and to_green == 1:
            luma_row(&rgb[y, 0, 0], 3, 1, width, &out[y, 0])
        elif step == 3 and to_green == -1:
            luma_row(&rgb[y, 0, 0], 3, -1, width, &out[y, 0])
        else:
            luma_row(&rgb[y, 0, 0], step, to_green, width, &out[y, 0])
    return result
