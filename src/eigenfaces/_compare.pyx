# Distances from probes to a gallery that is stored as panels: (pictures / PANEL, k, PANEL).

from cython.parallel cimport prange
from libc.math cimport sqrtf
from libc.stdint cimport int64_t

import numpy as np

cdef enum:
    PANELS_PER_TASK = 16    # they stay in cache while every probe passes over them


cdef void mean_squares(
    const float* probe, const float* pictures, Py_ssize_t count, float* out
) noexcept nogil:
    cdef vec[PANEL] sums
    cdef vec difference
    cdef Py_ssize_t i, j
    for j in range(PANEL // LANES):
        sums[j] = splat(0)
    for i in range(count):
        for j in range(PANEL // LANES):
            difference = load(pictures + i * PANEL + j * LANES) - probe[i]
            sums[j] += difference * difference
    for j in range(PANEL // LANES):
        store(out + j * LANES, sums[j] / splat(count))


def squared_distances(const float[:, ::1] probes, const float[:, :, ::1] gallery, int threads):
    """The mean squared difference of each probe and picture, as (probes, panels × PANEL)."""
    cdef Py_ssize_t panels = gallery.shape[0], count = probes.shape[1], task, i, p
    if gallery.shape[1] != count or gallery.shape[2] != PANEL or count < 1:
        raise ValueError("the probes do not match the gallery")
    result = np.empty((probes.shape[0], panels * PANEL), np.float32)
    cdef float[:, ::1] out = result
    for task in prange(blocks(panels, PANELS_PER_TASK), nogil=True, num_threads=threads):
        for i in range(probes.shape[0]):
            for p in range(task * PANELS_PER_TASK, min((task + 1) * PANELS_PER_TASK, panels)):
                mean_squares(&probes[i, 0], &gallery[p, 0, 0], count, &out[i, p * PANEL])
    return result


cdef void best_cosines(
    const float* views, Py_ssize_t view_count, Py_ssize_t pitch, const float* pictures,
    Py_ssize_t count, float* best,
) noexcept nogil:
    """For each picture of a panel, its largest product with any view, or zero."""
    cdef float[PANEL] zeros
    cdef float[ROWS * PANEL] products
    cdef const float* rows[ROWS]
    cdef Layer layer = Layer(1, 1, count, PANEL, pictures, &zeros[0], 0)
    cdef Py_ssize_t group, r, j
    for j in range(PANEL):
        zeros[j] = best[j] = 0
    for group in range(blocks(view_count, ROWS)):
        for r in range(ROWS):
            rows[r] = views + min(group * ROWS + r, view_count - 1) * pitch
        apply_to_rows(&layer, rows, 0, products, PANEL)
        for r in range(ROWS):
            for j in range(PANEL // LANES):
                store(
                    best + j * LANES,
                    vmax(load(best + j * LANES), load(products + r * PANEL + j * LANES)),
                )


cdef void pooled_distances(
    const float* views, Py_ssize_t view_count, const int64_t* starts, Py_ssize_t regions,
    const float* pictures, float whole_share, float* out,
) noexcept nogil:
    cdef float[PANEL] best
    cdef Py_ssize_t region, j
    for j in range(PANEL):
        out[j] = 0
    for region in range(regions):
        best_cosines(
            views + starts[region], view_count, starts[regions],
            pictures + starts[region] * PANEL, starts[region + 1] - starts[region], best,
        )
        if region < regions - 1:
            for j in range(PANEL):
                out[j] += best[j] * best[j] * best[j] * best[j] / (regions - 1)
    for j in range(PANEL):
        out[j] = max(1 - (1 - whole_share) * sqrtf(sqrtf(out[j])) - whole_share * best[j], 0)


def region_distances(
    const float[:, :, ::1] probes, const int64_t[::1] starts, const float[:, :, ::1] gallery,
    float whole_share, int threads,
):
    """One less the pooled cosine of (probes, views, k) and each picture: (probes, panels × PANEL).

    Codes are unit vectors for each region, which `starts` delimits; the last is the whole face.
    Each region takes its own best view. The parts are pooled by their mean fourth power, so a
    few that match well outweigh those that a smile or a shadow has changed.
    """
    cdef Py_ssize_t panels = gallery.shape[0], regions = starts.shape[0] - 1, task
    if (
        regions < 1 or starts[0] != 0 or np.diff(starts).min() < 1 or probes.shape[1] < 1
        or not starts[regions] == probes.shape[2] == gallery.shape[1] or gallery.shape[2] != PANEL
    ):
        raise ValueError("the probes do not match the gallery")
    result = np.empty((probes.shape[0], panels * PANEL), np.float32)
    cdef float[:, ::1] out = result
    cdef Py_ssize_t tasks = probes.shape[0] * panels
    for task in prange(tasks, nogil=True, num_threads=threads, schedule="dynamic"):
        pooled_distances(
            &probes[task // panels, 0, 0], probes.shape[1], &starts[0], regions,
            &gallery[task % panels, 0, 0], whole_share, &out[task // panels, task % panels * PANEL],
        )
    return result


def normalise_regions(float[:, ::1] codes, const int64_t[::1] starts):
    """Scale each region's run of each row to unit length, in place."""
    cdef Py_ssize_t i, region, j, stop
    cdef vec squares
    cdef float total
    if np.min(starts) < 0 or np.max(starts) > codes.shape[1]:
        raise ValueError("the regions do not match the codes")
    with nogil:
        for i in range(codes.shape[0]):
            for region in range(starts.shape[0] - 1):
                j, stop, squares = starts[region], starts[region + 1], splat(0)
                while j + LANES <= stop:
                    squares += load(&codes[i, j]) * load(&codes[i, j])
                    j += LANES
                total = vsum(squares) + <float>1e-20
                for j in range(j, stop):
                    total += codes[i, j] * codes[i, j]
                total = 1 / sqrtf(total)
                for j in range(starts[region], stop):
                    codes[i, j] *= total


def nearest_of_each(const float[:, :] distances, const int64_t[::1] owners, Py_ssize_t people):
    """The least distance to each person's pictures, as (probes, people)."""
    if owners.shape[0] > distances.shape[1]:
        raise ValueError("there are more owners than pictures")
    result = np.full((distances.shape[0], people), np.inf, np.float32)
    cdef float[:, ::1] out = result
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(out.shape[0]):
            for j in range(owners.shape[0]):
                if 0 <= owners[j] < people:
                    out[i, owners[j]] = min(out[i, owners[j]], distances[i, j])
    return result
