# Non-maximum suppression, and the sweep's support for a candidate. Candidates are sorted by x, so
# that each meets only those in a narrow band, and a crowd costs little more than its size.
#
# Needs cascade.pxi (Candidate, as_candidates).

from libc.math cimport expf, fabsf, logf

import numpy as np


cdef Py_ssize_t first_from(const Candidate* by_x, Py_ssize_t count, float x) noexcept nogil:
    cdef Py_ssize_t low = 0, middle
    while low < count:
        middle = (low + count) // 2
        low, count = (middle + 1, count) if by_x[middle].x < x else (low, middle)
    return low


cdef inline float shared_length(float a, float a_size, float b, float b_size) noexcept nogil:
    return max(min(a + a_size / 2, b + b_size / 2) - max(a - a_size / 2, b - b_size / 2), <float>0)


cdef inline bint repeats(
    const Candidate* a, const Candidate* b, float overlap, float reach
) noexcept nogil:
    cdef float area = max(a.size, b.size) * max(a.size, b.size), x = a.x - b.x, y = a.y - b.y
    return (
        shared_length(a.x, a.size, b.x, b.size) * shared_length(a.y, a.size, b.y, b.size)
        > overlap * area
    ) or x * x + y * y < reach * reach * area


def non_max_suppression(candidates, float overlap, float reach=0):
    """The candidates, best first, that repeat no better one that is kept. Two repeat each other if
    they share `overlap` (a half or more) of the larger one's area, or if their centres are within
    `reach` (a half or less) of its side."""
    if len(candidates) < 2:
        return candidates
    by_x = candidates.take(candidates[:, 1].argsort(kind="stable"), axis=0)
    order = (-by_x[:, 0]).argsort(kind="stable")
    cdef const Candidate* faces = as_candidates(by_x)
    cdef const Candidate* face
    cdef Py_ssize_t[::1] ranking = order
    cdef Py_ssize_t count = len(by_x), kept = 0, rank, start, stop, j
    cdef signed char[::1] fate = np.zeros(count, np.int8)    # 1 is kept, −1 is dropped
    # Of two such, the larger one's band holds the smaller one's centre.
    with nogil:
        for rank in range(count):
            if fate[ranking[rank]]:
                continue
            face = &faces[ranking[rank]]
            start = first_from(faces, count, face.x - face.size / 2)
            stop = first_from(faces, count, face.x + face.size / 2)
            for j in range(start, stop):
                if fate[j] == 1 and repeats(face, &faces[j], overlap, reach):
                    break
            else:
                for j in range(start, stop):
                    if fate[j] == 0 and repeats(face, &faces[j], overlap, reach):
                        fate[j] = -1
                fate[ranking[rank]], ranking[kept] = 1, ranking[rank]
                kept += 1
    return by_x.take(order[:kept], axis=0)


def evidence(const float[:, ::1] candidates, const float[:, ::1] by_x, float weight):
    """Each candidate's logit, plus `weight` times its support: the log of the summed odds of the
    swept windows that agree with it."""
    cdef const Candidate* faces = as_candidates(candidates)
    cdef const Candidate* windows = as_candidates(by_x)
    cdef Py_ssize_t count = by_x.shape[0], i, j
    cdef float reach, odds
    result = np.empty(candidates.shape[0], np.float32)
    cdef float[::1] out = result
    with nogil:
        for i in range(out.shape[0]):
            reach, odds = faces[i].size / 4, 0.1
            for j in range(
                first_from(windows, count, faces[i].x - reach),
                first_from(windows, count, faces[i].x + reach),
            ):
                if (
                    fabsf(windows[j].y - faces[i].y) < reach
                    and 0.7 * faces[i].size < windows[j].size < 1.42 * faces[i].size
                ):
                    odds += expf(min(windows[j].logit, <float>30))
            out[i] = faces[i].logit + weight * logf(odds)
    return result
