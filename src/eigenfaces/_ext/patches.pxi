# The detector's view of a window: each patch's place in a face space of patches.
#
# Needs vector.pxi, common.pxi (clamp), layers.pxi.

from libc.math cimport lrintf, sqrtf
from libc.stdint cimport int16_t

cdef enum:
    NOISE_VARIANCE = 4    # added to a variance, so that noise is not blown up
    HALF_CONTRAST = 16    # the standard deviation at which the contrast feature is one half

noise_variance, half_contrast = NOISE_VARIANCE, HALF_CONTRAST


cdef void patch_variances(
    const float* top, Py_ssize_t width, Py_ssize_t side, float* work, float* out
) noexcept nogil:
    """The variance of the side × side patch at each column of one row. Reads a vector beyond."""
    cdef float* squares = work + width + 2 * LANES
    cdef float share = 1.0 / (side * side), pivot = top[0]
    cdef Py_ssize_t b, j
    cdef vec value, total, total_squares
    for b in range(blocks(width, LANES)):
        total, total_squares = splat(0), splat(0)
        for j in range(side):
            value = load(top + j * width + b * LANES) - pivot
            total += value
            total_squares += value * value
        store(work + b * LANES, total)
        store(squares + b * LANES, total_squares)
    for b in range(blocks(width - side + 1, LANES)):
        total, total_squares = splat(0), splat(0)
        for j in range(side):
            total += load(work + b * LANES + j)
            total_squares += load(squares + b * LANES + j)
        total *= share
        store(out + b * LANES, vmax(total_squares * share - total * total, splat(0)))


cdef void describe_patches(
    const Layer* space, Grid pixels, Grid patches, float* work, int16_t* out
) noexcept nogil:
    """In fixed point, each patch's coefficients at unit contrast, and in the last two channels its
    share of variance outside the face space, and its contrast."""
    cdef Py_ssize_t channels = space.outputs, stride = space.stride, picture, y, x, j
    cdef float* variances = work + 2 * (pixels.columns + 2 * LANES)
    cdef const float* features = <float*>patches.values
    cdef float* scales = work
    cdef float* contrasts = work + pixels.columns
    cdef float deviation, scale, outside, unit = ACTIVATION_UNIT
    cdef vec explained, some
    for picture in range(pixels.pictures):
        for y in range(patches.rows):
            patch_variances(
                <float*>pixels.values + (picture * pixels.rows + y * stride) * pixels.columns,
                pixels.columns, space.side, work, variances,
            )
            for x in range(patches.columns):    # apart from the rest, so it vectorises
                deviation = sqrtf(variances[x * stride] + <float>NOISE_VARIANCE)
                scales[x] = unit / deviation
                contrasts[x] = unit * deviation / (deviation + <float>HALF_CONTRAST)
            for x in range(patches.columns):
                scale, explained = scales[x], splat(0)
                for j in range(channels // LANES):
                    some = load(features + j * LANES)
                    explained += some * some
                    store_shorts(out + j * LANES, some * scale)
                outside = (variances[x * stride] - vsum(explained)) * scale * (scale / unit)
                out[channels - 2] = <int16_t>lrintf(clamp(outside, -32768, 32767))
                out[channels - 1] = <int16_t>lrintf(contrasts[x])
                features += channels
                out += channels
