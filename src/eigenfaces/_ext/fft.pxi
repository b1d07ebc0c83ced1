# Fourier transforms of square tiles whose side is a power of two, 32 or more.
#
# A tile is stored as strips of LANES columns, so every butterfly works on whole vectors and a
# strip stays in the first-level cache. There is one transform, T: the unscaled inverse DFT,
# which takes its rows in bit-reversed order. For real x, f and g,
#     T(conj(T x) · T(f + ig)) / side²  =  (x correlated with f) + i (x correlated with g).
#
# Needs vector.pxi.

from libc.math cimport M_PI, cos, sin

import numpy as np

cdef struct cvec:
    vec re
    vec im

cdef struct Fourier:
    Py_ssize_t side
    int* reversed    # the bit reversal of each row number
    float* cosines   # of 2πj / side
    float* sines


cdef object make_fourier(Fourier* plan, Py_ssize_t side):
    """Fill in `plan`, and return the memory that it points into."""
    if side < 32 or side & (side - 1):
        raise ValueError(f"a tile's side must be a power of two from 32 up, not {side}")
    cdef float[:, ::1] memory = np.zeros((3, side), np.float32)
    cdef Py_ssize_t j
    plan.side, plan.reversed = side, <int*>&memory[0, 0]
    plan.cosines, plan.sines = &memory[1, 0], &memory[2, 0]
    for j in range(side):
        plan.reversed[j] = plan.reversed[j // 2] // 2 + j % 2 * (side // 2)
        plan.cosines[j] = cos(2 * M_PI * j / side)
        plan.sines[j] = sin(2 * M_PI * j / side)
    return memory


cdef inline void butterfly(cvec* a, cvec* b, float c, float s) noexcept nogil:
    """a, b = a + wb, a − wb for w = c + is, in six fused multiply-adds."""
    cdef vec re = a.re + c * b.re - s * b.im
    cdef vec im = a.im + c * b.im + s * b.re
    b.re, b.im = splat(2) * a.re - re, splat(2) * a.im - im
    a.re, a.im = re, im


cdef inline void butterfly_by_one(cvec* a, cvec* b) noexcept nogil:
    a.re, a.im, b.re, b.im = a.re + b.re, a.im + b.im, a.re - b.re, a.im - b.im


cdef inline void butterfly_by_i(cvec* a, cvec* b) noexcept nogil:
    a.re, a.im, b.re, b.im = a.re - b.im, a.im + b.re, a.re + b.im, a.im - b.re


cdef inline void transform_four(
    const cvec* source, const cvec* conjugated, Py_ssize_t row, cvec* v
) noexcept nogil:
    """v = T of four rows. Each is used as soon as it is loaded, or AVX2 runs out of registers."""
    cdef Py_ssize_t j
    cdef cvec other
    for j in range(4):
        v[j] = source[row + j]
        if conjugated != NULL:
            other = conjugated[row + j]
            v[j].re, v[j].im = (
                v[j].re * other.re + v[j].im * other.im, v[j].im * other.re - v[j].re * other.im
            )
        if j % 2:
            butterfly_by_one(&v[j - 1], &v[j])
    butterfly_by_one(&v[0], &v[2])
    butterfly_by_i(&v[1], &v[3])


cdef inline void transform_eights(
    const cvec* source, const cvec* conjugated, Py_ssize_t side, cvec* out
) noexcept nogil:
    """The first pass of `transform_strip`: T of each eight rows."""
    cdef Py_ssize_t row, j
    cdef float diagonal = 0.70710678
    cdef cvec[8] v
    for row in range(0, side, 8):
        transform_four(source, conjugated, row, v)
        transform_four(source, conjugated, row + 4, v + 4)
        for j in range(4):
            if j == 0:
                butterfly_by_one(&v[0], &v[4])
            elif j == 2:
                butterfly_by_i(&v[2], &v[6])
            else:
                butterfly(&v[j], &v[j + 4], diagonal if j == 1 else -diagonal, diagonal)
            out[row + j].re, out[row + j].im = v[j].re, v[j].im
            out[row + j + 4].re, out[row + j + 4].im = v[j + 4].re, v[j + 4].im


cdef void transform_strip(
    const Fourier* plan, const cvec* source, const cvec* conjugated, cvec* out
) noexcept nogil:
    """out = T(source), or T(source · conj(conjugated)) if that is given, down one strip."""
    cdef Py_ssize_t side = plan.side, span = 8, group, row, j, turn
    cdef float c, s, c2, s2
    cdef cvec[4] v
    if conjugated == NULL:  # so that each case is compiled without the test in its loop
        transform_eights(source, NULL, side, out)
    else:
        transform_eights(source, conjugated, side, out)
    while 4 * span <= side:
        turn = side // (4 * span)
        for group in range(span):
            c, s = plan.cosines[group * turn], plan.sines[group * turn]
            c2, s2 = plan.cosines[2 * group * turn], plan.sines[2 * group * turn]
            row = group
            while row < side:
                for j in range(4):
                    v[j].re, v[j].im = out[row + j * span].re, out[row + j * span].im
                butterfly(&v[0], &v[1], c2, s2)
                butterfly(&v[2], &v[3], c2, s2)
                butterfly(&v[0], &v[2], c, s)
                butterfly(&v[1], &v[3], -s, c)
                for j in range(4):
                    out[row + j * span].re, out[row + j * span].im = v[j].re, v[j].im
                row += 4 * span
        span *= 4
    if span < side:
        for row in range(span):
            butterfly(&out[row], &out[row + span], plan.cosines[row], plan.sines[row])


cdef void turn_strip(
    const Fourier* plan, const cvec* strip, Py_ssize_t number, Py_ssize_t wanted, cvec* tile
) noexcept nogil:
    """Transpose a strip into the first `wanted` strips of a tile, ready for the second pass."""
    cdef vec[LANES] block
    cdef const int* rows = plan.reversed + number * LANES
    cdef Py_ssize_t b, j
    for b in range(wanted):
        for j in range(LANES):
            block[j] = strip[b * LANES + j].re
        transpose(block)
        for j in range(LANES):
            tile[b * plan.side + rows[j]].re = block[j]
        for j in range(LANES):
            block[j] = strip[b * LANES + j].im
        transpose(block)
        for j in range(LANES):
            tile[b * plan.side + rows[j]].im = block[j]


cdef void transform_tile(
    const Fourier* plan, const float* real, const float* imaginary, cvec* strip, cvec* spectrum
) noexcept nogil:
    """T of a row-major tile (`imaginary` may be NULL), in the order that T takes it back."""
    cdef Py_ssize_t side = plan.side, strips = side // LANES, s, row, at
    for s in range(strips):
        for row in range(side):
            at = plan.reversed[row] * side + s * LANES
            strip[row].re = load(real + at)
            strip[row].im = splat(0) if imaginary == NULL else load(imaginary + at)
        transform_strip(plan, strip, NULL, strip)
        turn_strip(plan, strip, s, strips, spectrum)
    for s in range(strips):
        transform_strip(plan, spectrum + s * side, NULL, strip)
        for row in range(side):
            spectrum[s * side + row] = strip[plan.reversed[row]]
