# Greedy selection of the best windows that share no pixel.
#
# A window is one 64-bit key: its error's bits, which sort as the error does, above its serial
# number over all scales. Sorting keys therefore ranks windows and breaks ties in one fixed way.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

cdef extern from * nogil:
    int __builtin_ctz(unsigned bits)

cdef enum:
    SERIAL_BITS = 33
    HINT_GRID = 64

serial_bits = SERIAL_BITS


cdef inline uint64_t window_key(const float* error, uint64_t serial) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, error, 4)
    return <uint64_t>bits << SERIAL_BITS | serial


def collect_keys(
    const float[::1] errors, Py_ssize_t start, uint64_t first_serial, float limit,
    uint64_t[::1] pool, Py_ssize_t count,
):
    """Append the keys of errors[start:] that are at most `limit` to pool[:count].

    Stops when the pool is full. Returns where it stopped, and the new count.
    """
    cdef Py_ssize_t size = errors.shape[0], room = pool.shape[0] - LANES, at
    cdef unsigned lanes
    with nogil:
        while start < size and count <= room:
            if start + LANES <= size:
                lanes = lanes_at_most(load(&errors[start]), limit)
            else:
                lanes = 0
                for at in range(size - start):
                    lanes |= <unsigned>(errors[start + at] <= limit) << at
            while lanes:
                at = start + __builtin_ctz(lanes)
                pool[count] = window_key(&errors[at], first_serial + at)
                count += 1
                lanes &= lanes - 1
            start += LANES
    return start, count


cdef inline int64_t in_photo(int64_t edge, int64_t photo, int64_t level) noexcept nogil:
    """A pixel edge of a level, rounded to the photo's pixels."""
    return <int64_t>(<double>edge * photo / level + 0.5)


cdef inline bint boxes_meet(const int64_t* a, const int64_t* b) noexcept nogil:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def pick_windows(
    const uint64_t[::1] keys, const int64_t[:, ::1] levels, window, photo,
    int64_t[:, ::1] picks, Py_ssize_t count,
):
    """Go through sorted keys, appending to picks[:count] each window that meets no earlier pick.

    A row of `levels` is (first serial, width, height); `window` and `photo` are (width, height).
    A row of `picks` is (left, top, right, bottom, level, key's index). Returns the new count.
    """
    cdef int64_t width = window[0], height = window[1], wide = photo[0], tall = photo[1]
    # Most windows fall to the same pick as their neighbours did, so that one is tried first.
    cdef int[:, ::1] hints = np.zeros((HINT_GRID, HINT_GRID), np.intc)
    cdef int* hint
    cdef Py_ssize_t i, j, level, above, middle
    cdef int64_t serial, x, y
    cdef int64_t* box
    with nogil:
        for i in range(keys.shape[0]):
            if count == picks.shape[0]:
                break
            serial = keys[i] & ((<uint64_t>1 << SERIAL_BITS) - 1)
            level, above = 0, levels.shape[0]
            while above - level > 1:
                middle = (level + above) // 2
                level, above = (middle, above) if levels[middle, 0] <= serial else (level, middle)
            y = (serial - levels[level, 0]) // (levels[level, 1] - width + 1)
            x = (serial - levels[level, 0]) % (levels[level, 1] - width + 1)
            box = &picks[count, 0]
            box[0] = in_photo(x, wide, levels[level, 1])
            box[1] = in_photo(y, tall, levels[level, 2])
            box[2] = in_photo(x + width, wide, levels[level, 1])
            box[3] = in_photo(y + height, tall, levels[level, 2])
            hint = &hints[box[1] * HINT_GRID // (tall + 1), box[0] * HINT_GRID // (wide + 1)]
            if hint[0] < count and boxes_meet(box, &picks[hint[0], 0]):
                continue
            for j in range(count):
                if boxes_meet(box, &picks[j, 0]):
                    hint[0] = j
                    break
            else:
                box[4], box[5] = level, i
                count += 1
    return count


cdef (Py_ssize_t, Py_ssize_t) windows_meeting(
    int64_t low, int64_t high, int64_t length, int64_t photo, int64_t level
) noexcept nogil:
    """The range of window positions, along one axis, that meet photo pixels low .. high − 1."""
    cdef int64_t slack = level // photo + 2
    cdef int64_t first = max(low * level // photo - length - slack, 0)
    cdef int64_t stop = min(high * level // photo + slack, level - length + 1)
    while first < stop and in_photo(first + length, photo, level) <= low:
        first += 1
    while first < stop and in_photo(stop - 1, photo, level) >= high:
        stop -= 1
    return first, stop


def strike_out(float[:, ::1] errors, window, photo, const int64_t[:, ::1] picks):
    """Make the error of each window that meets a pick infinite."""
    cdef int64_t width = window[0], height = window[1]
    cdef Py_ssize_t i, left, right, top, bottom
    cdef float infinity = np.inf
    for i in range(picks.shape[0]):
        left, right = windows_meeting(
            picks[i, 0], picks[i, 2], width, photo[0], errors.shape[1] + width - 1
        )
        top, bottom = windows_meeting(
            picks[i, 1], picks[i, 3], height, photo[1], errors.shape[0] + height - 1
        )
        errors[top:bottom, left:right] = infinity
