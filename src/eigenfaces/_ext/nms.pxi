# Non-maximum suppression, and the sweep's support for a candidate. Candidates are sorted by x, so
# that each meets only those in a narrow band, and a crowd costs little more than its size.
#
# Needs vector.pxi (scratch), cascade.pxi (Candidate, as_candidates).

from libc.math cimport INFINITY, expf, fabsf, logf

import numpy as np


cdef Py_ssize_t first_from(const Candidate* by_x, Py_ssize_t count, float x) noexcept nogil:
    cdef Py_ssize_t low = 0, half
    while count:    # without a branch on the data, which would be mispredicted half the time
        half = count // 2
        low += (count - half) * (by_x[low + half].x < x)
        count = half
    return low


cdef Py_ssize_t neighbours(
    const Candidate* face, float reach, const Candidate* by_x, Py_ssize_t count, int* out
) noexcept nogil:
    """List those whose centres are within `reach` of its side, both across and down."""
    cdef float radius = reach * face.size, y = face.y
    cdef Py_ssize_t start = first_from(by_x, count, face.x - radius), found = 0, j
    for j in range(start, first_from(by_x, count, face.x + radius)):
        out[found] = j
        found += fabsf(by_x[j].y - y) < radius
    return found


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
    they share `overlap` of the larger one's area, or if their centres are within `reach` of its
    side."""
    if len(candidates) < 2:
        return candidates
    by_x = candidates.take(candidates[:, 1].argsort(kind="stable"), axis=0)
    order = (-by_x[:, 0]).argsort(kind="stable")
    cdef const Candidate* faces = as_candidates(by_x)
    cdef const Candidate* face
    cdef Py_ssize_t[::1] ranking = order
    cdef Py_ssize_t count = len(by_x), kept = 0, rank, found, j
    cdef signed char[::1] fate = np.zeros(count, np.int8)    # 1 is kept, −1 is dropped
    cdef float[:, ::1] work = scratch(1, count)
    cdef int* near = <int*>&work[0, 0]
    # Of two such, the smaller is a neighbour of the larger.
    with nogil:
        for rank in range(count):
            if fate[ranking[rank]]:
                continue
            face = &faces[ranking[rank]]
            found = neighbours(face, max(1 - overlap, reach), faces, count, near)
            for j in near[:found]:
                if fate[j] == 1 and repeats(face, &faces[j], overlap, reach):
                    break
            else:
                for j in near[:found]:
                    if fate[j] == 0 and repeats(face, &faces[j], overlap, reach):
                        fate[j] = -1
                fate[ranking[rank]], ranking[kept] = 1, ranking[rank]
                kept += 1
    return by_x.take(order[:kept], axis=0)


cdef float evidence_for(
    const Candidate* face, const Candidate* by_x, Py_ssize_t count, float weight, int* near
) noexcept nogil:
    """Its logit, plus `weight` times the log of the summed odds of the swept windows that agree."""
    cdef Py_ssize_t found = neighbours(face, 0.25, by_x, count, near), j
    cdef float odds = 0.1
    for j in near[:found]:
        if 0.7 * face.size < by_x[j].size < 1.42 * face.size:
            odds += expf(min(by_x[j].logit, <float>30))
    return face.logit + weight * logf(odds)


def evidence(const float[:, ::1] candidates, const float[:, ::1] by_x, float weight):
    """`evidence_for` each candidate."""
    cdef const Candidate* faces = as_candidates(candidates)
    cdef const Candidate* windows = as_candidates(by_x)
    cdef float[:, ::1] work = scratch(1, by_x.shape[0] + 1)
    cdef int* near = <int*>&work[0, 0]
    cdef Py_ssize_t i
    result = np.empty(candidates.shape[0], np.float32)
    cdef float[::1] out = result
    with nogil:
        for i in range(out.shape[0]):
            out[i] = evidence_for(&faces[i], windows, by_x.shape[0], weight, near)
    return result


def clearing(candidates, const float[:, ::1] by_x, float weight, float cut, float bar):
    """Of the candidates whose logit reaches `cut`, those whose evidence reaches `bar`, or else the
    one that comes nearest."""
    result = candidates.copy()
    cdef Candidate* faces = as_candidates(result)
    cdef const Candidate* windows = as_candidates(by_x)
    cdef float[:, ::1] work = scratch(1, by_x.shape[0] + 1)
    cdef int* near = <int*>&work[0, 0]
    cdef Py_ssize_t count = len(result), kept = 0, nearest = -1, i
    cdef float own, best = -INFINITY
    with nogil:
        for i in range(count):
            if faces[i].logit < cut:
                continue
            own = evidence_for(&faces[i], windows, by_x.shape[0], weight, near)
            if own >= bar:
                faces[kept] = faces[i]
                kept += 1
            elif own > best:
                nearest, best = i, own
    return result[:kept] if kept or nearest < 0 else result[nearest:nearest + 1]
