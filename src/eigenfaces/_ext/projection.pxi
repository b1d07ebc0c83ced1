# Faces to coefficients and back, in one pass over the pixels.
#
# Needs vector.pxi, common.pxi (PANEL, pixel, load_pixels, multiply_panel).

from cython.parallel cimport prange, threadid
from libc.string cimport memcpy

import numpy as np

cdef enum:
    FACES_PER_TASK = 24    # whole groups of ROWS
    SPAN = 128             # terms summed in float32 before the sum joins one in float64
    STRIP = 32             # panels of pixels that stay in cache while a task's faces pass


cdef void find_stretch(
    const pixel* face, Py_ssize_t area, float flat, float* low, float* gain
) noexcept nogil:
    cdef vec least = splat(face[0]), most = least
    cdef float high = face[0], bottom = face[0]
    cdef Py_ssize_t i
    for i in range(area // LANES):
        least = vmin(least, load_pixels(face + i * LANES))
        most = vmax(most, load_pixels(face + i * LANES))
    for i in range(LANES):
        bottom, high = min(bottom, (<float*>&least)[i]), max(high, (<float*>&most)[i])
    for i in range(area - area % LANES, area):
        bottom, high = min(bottom, <float>face[i]), max(high, <float>face[i])
    low[0], gain[0] = bottom, <float>255 / (high - bottom) if high - bottom > flat else 1


def stretch_faces(const pixel[:, ::1] faces, float flat, int threads):
    """(n, d) faces stretched to 0..255, and the gain of each. Flat ones are only shifted."""
    cdef Py_ssize_t count = faces.shape[0], area = faces.shape[1], i, j
    if area < 1:
        raise ValueError("the faces have no pixels")
    result, gains = np.empty((count, area), np.float32), np.empty(count, np.float32)
    cdef float[:, ::1] out = result
    cdef float[::1] gain = gains, low = np.empty(count, np.float32)
    for i in prange(count, nogil=True, num_threads=threads, schedule="static"):
        find_stretch(&faces[i, 0], area, flat, &low[i], &gain[i])
        for j in range(area):
            out[i, j] = (faces[i, j] - low[i]) * gain[i]
    return result, gains


cdef inline void centre_run(
    const pixel* face, Py_ssize_t count, float low, float gain, const float* mean, float* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef vec stretched
    for i in range(count // LANES):
        stretched = (load_pixels(face + i * LANES) - low) * gain
        store(out + i * LANES, stretched - load(mean + i * LANES))
    for i in range(count - count % LANES, count):
        out[i] = (face[i] - low) * gain - mean[i]


cdef void project_some(
    const pixel* faces, Py_ssize_t count, Py_ssize_t area, bint stretch, float flat,
    const float* mean, const float* axes, Py_ssize_t panels, float* centred, double* out,
) noexcept nogil:
    cdef float[FACES_PER_TASK] lows, gains
    cdef float[ROWS * PANEL] sums
    cdef const float* rows[ROWS]
    cdef Py_ssize_t i, step, start, run, p, group, r, j
    for i in range(count):
        lows[i], gains[i] = 0, 1
        if stretch:
            find_stretch(faces + i * area, area, flat, &lows[i], &gains[i])
    for step in range(blocks(area, SPAN)):
        start = step * SPAN
        run = min(<Py_ssize_t>SPAN, area - start)
        for i in range(count):
            centre_run(
                faces + i * area + start, run, lows[i], gains[i], mean + start, centred + i * SPAN
            )
        for p in range(panels):
            for group in range(blocks(count, ROWS)):
                for r in range(ROWS):
                    rows[r] = centred + min(group * ROWS + r, count - 1) * SPAN
                multiply_panel(
                    rows, 1, run, 0, axes + (p * area + start) * PANEL, NULL, sums, PANEL
                )
                for r in range(min(ROWS, count - group * ROWS)):
                    for j in range(PANEL):
                        out[((group * ROWS + r) * panels + p) * PANEL + j] += sums[r * PANEL + j]


def project_faces(
    const pixel[:, ::1] faces, bint stretch, float flat, const float[::1] mean,
    const float[:, :, ::1] axes, int threads,
):
    """The (n, panels × PANEL) coefficients of (n, d) faces on (panels, d, PANEL) axes.

    A face whose range is at most `flat` is shifted but not stretched.
    """
    cdef Py_ssize_t count = faces.shape[0], area = faces.shape[1], panels = axes.shape[0], task
    if min(area, panels) < 1 or mean.shape[0] != area or tuple(axes.shape)[1:3] != (area, PANEL):
        raise ValueError("the faces do not match the axes")
    result = np.zeros((count, panels * PANEL))
    cdef double[:, ::1] out = result
    cdef float[:, ::1] work = scratch(threads, FACES_PER_TASK * SPAN)
    cdef Py_ssize_t tasks = blocks(count, FACES_PER_TASK), first
    for task in prange(tasks, nogil=True, num_threads=threads, schedule="dynamic"):
        first = task * FACES_PER_TASK
        project_some(
            &faces[first, 0], min(<Py_ssize_t>FACES_PER_TASK, count - first), area, stretch, flat,
            &mean[0], &axes[0, 0, 0], panels, &work[threadid(), 0], &out[first, 0],
        )
    return result


cdef void rebuild_strip(
    const float* codes, Py_ssize_t count, Py_ssize_t length, const float* mean, const float* axes,
    Py_ssize_t panel_pitch, Py_ssize_t width, float* out, Py_ssize_t out_pitch,
) noexcept nogil:
    cdef float[ROWS * PANEL] spill
    cdef const float* rows[ROWS]
    cdef Py_ssize_t group, p, r, tall, wide
    cdef float* target
    cdef bint whole
    for group in range(blocks(count, ROWS)):
        tall = min(ROWS, count - group * ROWS)
        for r in range(ROWS):
            rows[r] = codes + (group * ROWS + min(r, tall - 1)) * length
        for p in range(blocks(width, PANEL)):
            wide = min(<Py_ssize_t>PANEL, width - p * PANEL)
            target = out + group * ROWS * out_pitch + p * PANEL
            whole = tall == ROWS and wide == PANEL
            multiply_panel(
                rows, 1, length, 0, axes + p * panel_pitch, mean + p * PANEL,
                target if whole else &spill[0], out_pitch if whole else PANEL,
            )
            for r in range(0 if whole else tall):
                memcpy(target + r * out_pitch, &spill[r * PANEL], wide * sizeof(float))


def rebuild_faces(
    const float[:, ::1] codes, const float[:, ::1] mean, const float[:, :, ::1] axes,
    Py_ssize_t area, int threads,
):
    """The (n, area) faces with these leading coefficients.

    The mean is (panels, PANEL) pixels, and the axes (panels, k, PANEL).
    """
    cdef Py_ssize_t count = codes.shape[0], length = codes.shape[1], panels = axes.shape[0]
    if (
        not 0 < length <= axes.shape[1] or axes.shape[2] != PANEL
        or blocks(area, PANEL) != panels or tuple(mean.shape)[:2] != (panels, PANEL)
    ):
        raise ValueError("the coefficients do not match the axes")
    result = np.empty((count, area), np.float32)
    cdef float[:, ::1] out = result
    cdef Py_ssize_t strips = blocks(panels, STRIP), task, first, p
    for task in prange(blocks(count, FACES_PER_TASK) * strips, nogil=True, num_threads=threads):
        first, p = task // strips * FACES_PER_TASK, task % strips * STRIP
        rebuild_strip(
            &codes[first, 0], min(<Py_ssize_t>FACES_PER_TASK, count - first), length, &mean[p, 0],
            &axes[p, 0, 0], axes.shape[1] * PANEL, min(<Py_ssize_t>STRIP * PANEL, area - p * PANEL),
            &out[first, p * PANEL], area,
        )
    return result


cdef void blend_strip(
    const pixel* faces, Py_ssize_t count, Py_ssize_t area, Py_ssize_t width, const float* mean,
    const float* weights, Py_ssize_t blends, float* centred, double* out, Py_ssize_t out_pitch,
) noexcept nogil:
    cdef float[ROWS * PANEL] sums
    cdef const float* rows[ROWS]
    cdef Py_ssize_t step, first, run, i, p, group, r, j
    for step in range(blocks(count, SPAN)):
        first = step * SPAN
        run = min(<Py_ssize_t>SPAN, count - first)
        for i in range(run):
            for p in range(blocks(width, PANEL)):
                j = p * PANEL
                centre_run(
                    faces + (first + i) * area + j, min(<Py_ssize_t>PANEL, width - j), 0, 1,
                    mean + j, centred + (p * (SPAN + 1) + i) * PANEL,
                )
        for p in range(blocks(width, PANEL)):
            for group in range(blocks(blends, ROWS)):
                for r in range(ROWS):
                    rows[r] = weights + min(group * ROWS + r, blends - 1) * count + first
                multiply_panel(rows, 1, run, 0, centred + p * (SPAN + 1) * PANEL, NULL, sums, PANEL)
                for r in range(min(ROWS, blends - group * ROWS)):
                    for j in range(PANEL):
                        out[(group * ROWS + r) * out_pitch + p * PANEL + j] += sums[r * PANEL + j]


def blend_faces(
    const float[:, ::1] weights, const pixel[:, ::1] faces, const float[::1] mean, int threads
):
    """weights @ (faces − mean), as (blends, d) float64."""
    cdef Py_ssize_t count = faces.shape[0], area = faces.shape[1], task, start
    cdef Py_ssize_t blends = weights.shape[0], width = STRIP // 2 * PANEL
    if min(count, blends) < 1 or weights.shape[1] != count or mean.shape[0] != area:
        raise ValueError("the weights do not match the faces")
    result = np.zeros((blends, blocks(area, PANEL) * PANEL))
    cdef double[:, ::1] out = result
    # A spare row keeps the panels from sharing the same few cache sets.
    cdef float[:, ::1] work = scratch(threads, (SPAN + 1) * width)
    for task in prange(blocks(area, width), nogil=True, num_threads=threads, schedule="dynamic"):
        start = task * width
        blend_strip(
            &faces[0, start], count, area, min(width, area - start), &mean[start], &weights[0, 0],
            blends, &work[threadid(), 0], &out[0, start], out.shape[1],
        )
    return result[:, :area]
