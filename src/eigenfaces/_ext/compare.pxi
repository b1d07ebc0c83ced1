# Distances from probes to a gallery that is stored as panels: (pictures / PANEL, k, PANEL).
#
# Needs vector.pxi, common.pxi (PANEL, multiply_panel).

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memset

import numpy as np

cdef enum:
    PROBES_AT_ONCE = LANES // 4    # eight vectors of sums keep the multipliers busy


cdef inline void mean_squares(
    const float* probes, const int few, const float* pictures, Py_ssize_t count, float* out,
    Py_ssize_t out_pitch,
) noexcept nogil:
    cdef vec[PROBES_AT_ONCE][PANEL] sums
    cdef vec difference
    cdef Py_ssize_t i, r, j
    for r in range(few):
        for j in range(PANEL // LANES):
            sums[r][j] = splat(0)
    for i in range(count):
        for r in range(few):
            for j in range(PANEL // LANES):
                difference = load(pictures + i * PANEL + j * LANES) - probes[r * count + i]
                sums[r][j] += difference * difference
    for r in range(few):
        for j in range(PANEL // LANES):
            store(out + r * out_pitch + j * LANES, sums[r][j] / splat(count))


cdef void panel_squares(
    const float* probes, Py_ssize_t count, Py_ssize_t length, const float* pictures, float* out,
    Py_ssize_t out_pitch,
) noexcept nogil:
    cdef Py_ssize_t group, i
    for group in range(count // PROBES_AT_ONCE):
        i = group * PROBES_AT_ONCE
        mean_squares(
            probes + i * length, PROBES_AT_ONCE, pictures, length, out + i * out_pitch, out_pitch
        )
    for i in range(count - count % PROBES_AT_ONCE, count):
        mean_squares(probes + i * length, 1, pictures, length, out + i * out_pitch, out_pitch)


cdef void panel_cosines(
    const float* probes, Py_ssize_t count, Py_ssize_t length, const float* pictures, float* out,
    Py_ssize_t out_pitch,
) noexcept nogil:
    cdef float[ROWS * PANEL] products
    cdef const float* rows[ROWS]
    cdef Py_ssize_t group, r, j
    for group in range(blocks(count, ROWS)):
        for r in range(ROWS):
            rows[r] = probes + min(group * ROWS + r, count - 1) * length
        multiply_panel(rows, 1, length, 0, pictures, NULL, products, PANEL)
        for r in range(min(ROWS, count - group * ROWS)):
            for j in range(PANEL // LANES):
                store(
                    out + (group * ROWS + r) * out_pitch + j * LANES,
                    vmax(splat(1) - load(&products[r * PANEL + j * LANES]), splat(0)),
                )


def code_distances(
    const float[:, ::1] probes, const float[:, :, ::1] gallery, bint cosine, int threads
):
    """From each probe to each picture, as (probes, panels × PANEL): the mean squared difference,
    or for unit vectors one less their `cosine`."""
    cdef Py_ssize_t panels = gallery.shape[0], count = probes.shape[0], length = probes.shape[1], p
    if gallery.shape[1] != length or gallery.shape[2] != PANEL or length < 1:
        raise ValueError("the probes do not match the gallery")
    result = np.empty((count, panels * PANEL), np.float32)
    cdef float[:, ::1] out = result
    for p in prange(panels if count else 0, nogil=True, num_threads=threads):
        (panel_cosines if cosine else panel_squares)(
            &probes[0, 0], count, length, &gallery[p, 0, 0], &out[0, p * PANEL], out.shape[1]
        )
    return result


cdef struct Views:            # of one probe
    Py_ssize_t count, length
    const float* codes        # (count, length)
    const float* scales       # (count, regions, cuts)
    Py_ssize_t regions, cuts
    const int64_t* bounds     # (regions, cuts + 1): a region's start, then its end for each cut


cdef void best_cosines(
    const Views* views, Py_ssize_t region, const float* pictures, float* best
) noexcept nogil:
    """For each cut and each picture of a panel, its largest product with any view, or zero."""
    cdef const int64_t* bounds = views.bounds + region * (views.cuts + 1)
    cdef float[ROWS * PANEL] products, sums
    cdef const float* rows[ROWS]
    cdef float[ROWS] scales
    cdef Py_ssize_t group, cut, view, r, j
    cdef vec total, most
    memset(best, 0, views.cuts * PANEL * sizeof(float))
    for group in range(blocks(views.count, ROWS)):
        memset(sums, 0, sizeof(sums))
        for cut in range(views.cuts):
            for r in range(ROWS):
                view = min(group * ROWS + r, views.count - 1)
                rows[r] = views.codes + view * views.length + bounds[cut]
                scales[r] = views.scales[(view * views.regions + region) * views.cuts + cut]
            multiply_panel(
                rows, 1, bounds[cut + 1] - bounds[cut], 0, pictures + bounds[cut] * PANEL, NULL,
                products, PANEL,
            )
            for j in range(PANEL // LANES):
                most = load(best + cut * PANEL + j * LANES)
                for r in range(ROWS):
                    total = load(&sums[r * PANEL + j * LANES])
                    total += load(&products[r * PANEL + j * LANES])
                    store(&sums[r * PANEL + j * LANES], total)
                    most = vmax(most, scales[r] * total)
                store(best + cut * PANEL + j * LANES, most)


cdef void pooled_distances(
    const Views* views, const float* pictures, const float* scales, float whole_share,
    float* work, float* out, Py_ssize_t out_pitch,
) noexcept nogil:
    cdef Py_ssize_t size = views.cuts * PANEL, parts = views.regions - 1, region, j
    cdef float* powers = work + size
    cdef float cosine, distance, share = <float>1 / parts
    memset(powers, 0, size * sizeof(float))
    for region in range(parts):
        best_cosines(views, region, pictures, work)
        for j in range(size):
            cosine = work[j] * scales[region * size + j]
            powers[j] += share * cosine * cosine * cosine * cosine
    best_cosines(views, parts, pictures, work)
    for j in range(size):
        cosine = work[j] * scales[parts * size + j]
        distance = 1 - (1 - whole_share) * sqrtf(sqrtf(powers[j])) - whole_share * cosine
        out[j // PANEL * out_pitch + j % PANEL] = max(distance, <float>0)


def region_distances(
    const float[:, :, ::1] probes, const float[:, :, :, ::1] probe_scales,
    const float[:, :, ::1] gallery, const float[:, :, :, ::1] gallery_scales,
    const int64_t[:, ::1] bounds, float whole_share, int threads,
):
    """One less the pooled cosine of (probes, views, k) and each picture, for codes cut short at
    each of `bounds`: (cuts, probes, panels × PANEL).

    The scales, (probes, views, regions, cuts) and (panels, regions, cuts, PANEL), turn products
    into cosines. Each region takes its own best view; the last is the whole face. The others are
    pooled by their mean fourth power, so a few that match well outweigh those that a smile or a
    shadow has changed.
    """
    cdef Py_ssize_t count = probes.shape[0], panels = gallery.shape[0], task, i, p
    cdef Py_ssize_t regions = bounds.shape[0], cuts = bounds.shape[1] - 1
    if (
        min(regions - 1, cuts, probes.shape[1]) < 1
        or np.min(bounds) < 0 or np.diff(bounds).min() < 0 or np.max(bounds) > probes.shape[2]
        or tuple(gallery.shape)[1:3] != (probes.shape[2], PANEL)
        or tuple(probe_scales.shape)[:4] != (count, probes.shape[1], regions, cuts)
        or tuple(gallery_scales.shape)[:4] != (panels, regions, cuts, PANEL)
    ):
        raise ValueError("the probes do not match the gallery")
    result = np.empty((cuts, count, panels * PANEL), np.float32)
    cdef float[:, :, ::1] out = result
    cdef float[:, ::1] work = scratch(threads, 2 * cuts * PANEL)
    cdef Views views
    for task in prange(count * panels, nogil=True, num_threads=threads, schedule="dynamic"):
        i, p = task // panels, task % panels
        views = Views(
            probes.shape[1], probes.shape[2], &probes[i, 0, 0], &probe_scales[i, 0, 0, 0],
            regions, cuts, &bounds[0, 0],
        )
        pooled_distances(
            &views, &gallery[p, 0, 0], &gallery_scales[p, 0, 0, 0], whole_share,
            &work[threadid(), 0], &out[0, i, p * PANEL], count * panels * PANEL,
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


def nearest_of_each(
    const float[:, :] distances, const int64_t[::1] owners, Py_ssize_t people, int threads
):
    """The least distance to each person's pictures, as (probes, people)."""
    if owners.shape[0] > distances.shape[1]:
        raise ValueError("there are more owners than pictures")
    result = np.empty((distances.shape[0], people), np.float32)
    cdef float[:, ::1] out = result
    cdef Py_ssize_t i, j
    for i in prange(out.shape[0], nogil=True, num_threads=threads):
        for j in range(people):
            out[i, j] = INFINITY
        for j in range(owners.shape[0]):
            if 0 <= owners[j] < people:
                out[i, owners[j]] = min(out[i, owners[j]], distances[i, j])
    return result
