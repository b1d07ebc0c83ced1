"""The textbook method in float64, a window at a time: what the kernels must agree with."""

import numpy as np


def stretched(pixels):
    pixels = np.asarray(pixels, float)
    low = pixels.min(axis=(-2, -1), keepdims=True)
    return (pixels - low) * 255 / (pixels.max(axis=(-2, -1), keepdims=True) - low)


def window_errors(photo, space, penalty="variance", count=None):
    eigenfaces = space.eigenfaces[:count].reshape(-1, space.mean.size)
    windows = np.lib.stride_tricks.sliding_window_view(np.asarray(photo, float), space.mean.shape)
    errors = []
    with np.errstate(all="ignore"):
        for row in windows:
            centred = ((stretched(row) if space.stretch else row) - space.mean).reshape(
                len(row), -1
            )
            error = np.square(centred - centred @ eigenfaces.T @ eigenfaces).mean(axis=1)
            if penalty != "none":
                spread = row.var(axis=(1, 2)) ** (1 if penalty == "variance" else 0.5)
                error *= np.linalg.norm(centred, axis=1) / spread
            errors.append(np.where(np.ptp(row, axis=(1, 2)) > 0, error, np.inf))
    return np.array(errors)


def greedy_boxes(maps, window, photo_size, n):
    """The n best (x, y, width, height, error) that share no pixel, over the maps of all scales."""
    rows = []
    for errors in maps:
        y, x = np.nonzero(np.isfinite(errors))
        level = np.array(errors.shape[::-1]) + window - 1
        corners = np.stack([x, y, x + window[0], y + window[1]], axis=1)
        boxes = np.floor(corners * np.tile(photo_size, 2) / np.tile(level, 2) + 0.5)
        rows.append(np.column_stack([boxes, errors[y, x]]))
    left, picks = np.concatenate(rows), []
    while len(left) and len(picks) < n:
        x0, y0, x1, y1, error = left[left[:, 4].argmin()]
        picks.append((x0, y0, x1 - x0, y1 - y0, error))
        left = left[
            (left[:, 0] >= x1) | (left[:, 2] <= x0) | (left[:, 1] >= y1) | (left[:, 3] <= y0)
        ]
    return picks
