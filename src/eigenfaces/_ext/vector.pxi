# Vector primitives and scratch memory, shared by every kernel.

from libc.stdint cimport uint8_t, uintptr_t

import threading

import numpy as np

cdef extern from "vector.h" nogil:
    enum:
        LANES
        ROWS
    # Cython sees a float; the C compiler sees LANES of them.
    ctypedef float vec
    ctypedef float octet    # and eight of these
    vec splat(float x)
    vec load(const float* p)
    vec load_bytes(const uint8_t* p)
    void store(float* p, vec v)
    vec where_above(vec a, vec b, vec yes, vec no)
    vec vmin(vec a, vec b)
    vec vmax(vec a, vec b)
    vec vsqrt(vec a)
    float vsum(vec a)
    unsigned lanes_at_most(vec a, float limit)
    void transpose(vec* rows)
    bint start_openmp()
    bint runs_avx2()
    bint runs_avx512()

has_openmp = start_openmp()

cdef object per_thread = threading.local()
cdef Py_ssize_t KEPT_SCRATCH_FLOATS = 1 << 22


def instruction_sets():
    """The builds that this processor can run, slowest first."""
    return ["baseline"] + ["avx2"] * bool(runs_avx2()) + ["avx512"] * bool(runs_avx512())


cdef inline Py_ssize_t blocks(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return (count + size - 1) // size


cdef float[:, ::1] aligned(Py_ssize_t rows, Py_ssize_t floats):
    """Rows of at least that many zeros, each starting on a cache line."""
    floats = blocks(floats, 16) * 16
    memory = np.zeros(rows * floats + 16, np.float32)
    cdef float[::1] view = memory
    cdef Py_ssize_t skip = (64 - <uintptr_t>&view[0] % 64) // 4
    return memory[skip:skip + rows * floats].reshape(rows, floats)


cdef float[:, ::1] scratch(int threads, Py_ssize_t floats):
    """At least a row for each worker, of at least that length.

    Fresh pages cost more than a small scan, so the rows are kept. Each then stays in the cache of
    its own core from one kernel to the next.
    """
    cdef float[:, ::1] kept = getattr(per_thread, "rows", None)
    cdef Py_ssize_t rows = threads, length = floats
    if kept is not None:
        if threads <= kept.shape[0] and floats <= kept.shape[1]:
            return kept
        rows, length = max(rows, kept.shape[0]), max(length, kept.shape[1])
    if rows * length > KEPT_SCRATCH_FLOATS:
        rows, length = threads, floats
    kept = aligned(rows, length)
    if rows * length <= KEPT_SCRATCH_FLOATS:
        per_thread.rows = kept
    return kept
