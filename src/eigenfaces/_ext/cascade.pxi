# The learned detector's per-window work: sweep a pyramid and judge the candidates.
#
# Needs vector.pxi, common.pxi (clamp), layers.pxi (Grid), network.pxi, windows.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.math cimport cosf, expf, sinf
from libc.stdint cimport int64_t
from libc.string cimport memmove

import numpy as np

cdef struct Candidate:    # a row of the (n, 5) arrays that Python sees
    float logit
    float x, y            # the centre, in the photo's pixels
    float size
    float tilt            # radians, clockwise on the screen

cdef struct Level:
    const float* pixels
    Py_ssize_t width, height
    float scale_x, scale_y

cdef enum:
    SWEEP_ROWS = 20       # windows in one task of the sweep: its layers fit in the cache
    SWEEP_COLUMNS = 36


cdef inline void mirror(Grid grid) noexcept nogil:
    cdef Py_ssize_t width = grid.columns, y, x
    cdef float* row
    for y in range(grid.pictures * grid.rows):
        row = <float*>grid.values + y * width
        for x in range(width // 2):
            row[x], row[width - 1 - x] = row[width - 1 - x], row[x]


cdef inline void correct(Candidate* face, const float* verdict, bint mirrored) noexcept nogil:
    """Move a candidate as a stage's outputs say: (logit, right, down, log size, tilt)."""
    cdef float hand = -1 if mirrored else 1
    cdef float right = hand * clamp(verdict[1], -0.5, 0.5) * face.size
    cdef float down = clamp(verdict[2], -0.5, 0.5) * face.size
    cdef float c = cosf(face.tilt), s = sinf(face.tilt)
    face.logit = clamp(verdict[0], -100, 100)
    face.x += c * right - s * down
    face.y += s * right + c * down
    face.size *= expf(clamp(verdict[3], -0.7, 0.7))
    face.tilt += hand * clamp(verdict[4], -1, 1)


cdef class Levels:
    """Float32 copies of one photo of `size`, largest first. Beyond its edges, they repeat."""

    cdef Level* levels
    cdef Py_ssize_t count
    cdef float gain
    cdef list held

    def __cinit__(self, pictures, size, float gain):
        cdef unsigned char[::1] memory = np.empty(len(pictures) * sizeof(Level), np.uint8)
        cdef const float[:, ::1] picture
        if not pictures or not all([p.size for p in pictures]):
            raise ValueError("a pyramid needs levels with pixels in them")
        self.levels, self.count, self.gain, self.held = <Level*>&memory[0], 0, gain, [memory]
        for picture in pictures:
            self.levels[self.count] = Level(
                &picture[0, 0], picture.shape[1], picture.shape[0],
                picture.shape[1] / size[0], picture.shape[0] / size[1],
            )
            self.held.append(picture)
            self.count += 1

    cdef void copy_block(
        self, const Level* level, Py_ssize_t top, Py_ssize_t left, Grid block
    ) noexcept nogil:
        cdef Py_ssize_t y, x
        cdef Py_ssize_t start = min(max(-left, 0), block.columns)
        cdef Py_ssize_t stop = min(max(level.width - left, start), block.columns)
        cdef float gain = self.gain
        cdef const float* row
        cdef float* out
        for y in range(block.rows):
            row = level.pixels + min(max(top + y, 0), level.height - 1) * level.width
            out = <float*>block.values + y * block.columns
            for x in range(start):
                out[x] = gain * row[0]
            for x in range(start, stop):
                out[x] = gain * row[left + x]
            for x in range(stop, block.columns):
                out[x] = gain * row[level.width - 1]

    cdef void cut_window(self, const Candidate* face, Py_ssize_t side, float* out) noexcept nogil:
        """Sample a candidate upright, from the smallest level that still has the detail."""
        cdef const Level* level = self.levels + self.count - 1
        cdef float step = face.size / side
        while level != self.levels and step * level.scale_x < 0.9:
            level -= 1
        cdef float c = cosf(face.tilt) * step, s = sinf(face.tilt) * step
        cdef float wide = level.scale_x, tall = level.scale_y
        sample_window(
            level.pixels, level.width, level.height,
            Placement(face.x * wide, face.y * tall, c * wide, s * tall, -s * wide, c * tall),
            side, self.gain, False, out,
        )

    def cut(self, const float[:, ::1] candidates, Py_ssize_t side):
        """The windows of (n, 5) candidates, as (n, side, side)."""
        cdef const Candidate* faces = as_candidates(candidates)
        result = np.empty((candidates.shape[0], side, side), np.float32)
        cdef float[:, :, ::1] windows = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(windows.shape[0]):
                self.cut_window(&faces[i], side, &windows[i, 0, 0])
        return result

    cdef Py_ssize_t sweep_block(
        self, Network stage, const int64_t* task, float cut, bint mirrored, Candidate* out,
        float* work, Py_ssize_t buffer,
    ) noexcept nogil:
        cdef const Level* level = &self.levels[task[0]]
        cdef Py_ssize_t top = task[1], left = task[2], found = 0, y, x, column
        cdef Grid grid = Grid(
            1, (task[3] - 1) * stage.stride + stage.window,
            (task[4] - 1) * stage.stride + stage.window, work,
        )
        cdef const float* verdict
        self.copy_block(level, top, left, grid)
        if mirrored:
            mirror(grid)
        grid = stage.run(grid, buffer, 1)
        for y in range(grid.rows):
            for x in range(grid.columns):
                column = grid.columns - 1 - x if mirrored else x
                verdict = <float*>grid.values + (y * grid.columns + column) * stage.outputs
                if verdict[0] >= cut:
                    out[found] = Candidate(
                        0,
                        (left + x * stage.stride + stage.window / 2.0) / level.scale_x,
                        (top + y * stage.stride + stage.window / 2.0) / level.scale_y,
                        stage.window / level.scale_x, 0,
                    )
                    correct(&out[found], verdict, mirrored)
                    found += 1
        return found

    cdef list sweep_tasks(self, Network stage, Py_ssize_t first):
        """Blocks of windows, as (level, top, left, rows, columns)."""
        cdef Py_ssize_t margin = stage.window // 5, index, rows, columns, tall, wide, y, x
        cdef Py_ssize_t spare = 2 * margin - stage.window, stride = stage.stride, top, left
        tasks = []
        for index in range(max(first, 0), self.count):
            rows = blocks(max(self.levels[index].height + spare, 0), stride) + 1
            columns = blocks(max(self.levels[index].width + spare, 0), stride) + 1
            # The grid is centred, so that all four edges are searched alike.
            top = (self.levels[index].height - stage.window - (rows - 1) * stride) // 2
            left = (self.levels[index].width - stage.window - (columns - 1) * stride) // 2
            tall = blocks(rows, blocks(rows, SWEEP_ROWS))
            wide = blocks(columns, blocks(columns, SWEEP_COLUMNS))
            for y in range(0, rows, tall):
                for x in range(0, columns, wide):
                    tasks.append((
                        index, top + y * stride, left + x * stride,
                        min(tall, rows - y), min(wide, columns - x),
                    ))
        return tasks

    def sweep(
        self, Network stage not None, Py_ssize_t first, float cut, int threads, bint mirrored
    ):
        """The windows, from level `first` down, whose logit reaches `cut`: (n, 5), corrected."""
        if not stage.slides:
            raise ValueError("the first stage must slide")
        cdef int64_t[:, ::1] tasks = np.array(
            self.sweep_tasks(stage, first), np.int64
        ).reshape(-1, 5)
        cdef Py_ssize_t buffer = stage.buffer_floats(
            1, SWEEP_ROWS * stage.stride + stage.window, SWEEP_COLUMNS * stage.stride + stage.window
        )
        cdef float[:, ::1] work = scratch(threads, BUFFERS * buffer)
        cdef Py_ssize_t slot = SWEEP_ROWS * SWEEP_COLUMNS, start, batch, i, total
        cdef Py_ssize_t[TASKS_BETWEEN_SIGNALS] found
        cdef Candidate* faces
        parts = [np.empty((0, 5), np.float32)]
        for start in range(0, tasks.shape[0], TASKS_BETWEEN_SIGNALS):
            batch = min(TASKS_BETWEEN_SIGNALS, tasks.shape[0] - start)
            slots = np.empty((batch * slot, 5), np.float32)
            faces = as_candidates(slots)
            for i in prange(batch, nogil=True, num_threads=threads, schedule="dynamic"):
                found[i] = self.sweep_block(
                    stage, &tasks[start + i, 0], cut, mirrored, faces + i * slot,
                    &work[threadid(), 0], buffer,
                )
            total = 0
            for i in range(batch):
                memmove(faces + total, faces + i * slot, found[i] * sizeof(Candidate))
                total += found[i]
            parts.append(slots[:total].copy())
            PyErr_CheckSignals()
        return np.concatenate(parts)

    cdef void judge_group(
        self, Network stage, Candidate* faces, Py_ssize_t count, bint mirrored,
        float* work, Py_ssize_t buffer,
    ) noexcept nogil:
        cdef Py_ssize_t side = stage.window, i
        cdef Grid grid = Grid(count, side, side, work)
        for i in range(count):
            self.cut_window(&faces[i], side, work + i * side * side)
        if mirrored:
            mirror(grid)
        grid = stage.run(grid, buffer, 1)
        for i in range(count):
            correct(&faces[i], <float*>grid.values + i * stage.outputs, mirrored)

    def judge(self, Network stage not None, candidates, float span, bint mirrored, int threads):
        """A copy of (n, 5) candidates, as this stage judges and corrects `span` of each square."""
        result = np.array(candidates, np.float32, order="C")
        cdef Candidate* faces = as_candidates(result)
        cdef Py_ssize_t count = len(result), start = 0, stop, i
        threads = stage.threads_for(count, threads)
        cdef Py_ssize_t group = group_size(count, threads, ROWS)
        cdef Py_ssize_t buffer = stage.buffer_floats(group, stage.window, stage.window)
        cdef float[:, ::1] work = scratch(threads, BUFFERS * buffer)
        for i in range(count):
            faces[i].size *= span
        while start * group < count:
            stop = min(start + TASKS_BETWEEN_SIGNALS, blocks(count, group))
            for i in prange(start, stop, nogil=True, num_threads=threads, schedule="dynamic"):
                self.judge_group(
                    stage, faces + i * group, min(group, count - i * group), mirrored,
                    &work[threadid(), 0], buffer,
                )
            PyErr_CheckSignals()
            start = stop
        return result


cdef Candidate* as_candidates(const float[:, ::1] rows) except? NULL:
    if rows.shape[1] != 5:
        raise ValueError("candidates are rows of (logit, x, y, size, tilt)")
    return <Candidate*>&rows[0, 0] if rows.shape[0] else NULL
