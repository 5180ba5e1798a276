"""SLIC superpixels (Achanta et al. 2012): k-means in colour and position, searched locally."""

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.jit import kernel

Labels = NDArray[np.int32]


def slic(lab: Pixels, step: int, compactness: float, iterations: int = 3) -> Labels:
    """Numbers each pixel, from 0, by its connected superpixel of about `step` pixels a side.

    `compactness` is the difference in colour that counts as much as a distance of one step.
    """
    rows, columns = lab.shape[:2]
    ys, xs = (_seeds(length, step) for length in (rows, columns))
    seeds = np.empty((len(ys), len(xs), 5), np.float32)
    seeds[..., :3] = lab[ys[:, np.newaxis], xs]
    seeds[..., 3], seeds[..., 4] = xs, ys[:, np.newaxis]
    clusters = np.zeros((rows, columns), np.int32)
    nearest = np.empty((rows, columns), np.float32)
    centres = seeds.reshape(-1, 5)
    for iteration in range(iterations):
        if iteration:
            centres = superpixel_means(lab, clusters)[:, :5].copy()
        nearest.fill(np.inf)
        _assign(lab, centres, step, (compactness / step) ** 2, nearest, clusters)
    labels = np.full(rows * columns, -1, np.int32)
    _connect(clusters.ravel(), columns, step * step // 4, np.empty_like(labels), labels)
    return labels.reshape(rows, columns)


def superpixel_means(lab: Pixels, labels: Labels) -> Floats:
    """A row for each label: its three mean colours, its mean x and y, and its area."""
    sums = np.zeros((labels.max() + 1, 6), np.float32)
    _add_up(lab, labels, sums)
    sums[:, :5] /= np.maximum(sums[:, 5:], 1)
    return sums


def _seeds(length: int, step: int) -> NDArray[np.int64]:
    count = max(round(length / step), 1)
    return (2 * np.arange(count) + 1) * length // (2 * count)


@kernel("void(u1[:,:,::1], f4[:,::1], i8, f4, f4[:,::1], i4[:,::1])")
def _assign(
    lab: Pixels, centres: Floats, step: int, stiffness: float, nearest: Floats, clusters: Labels
) -> None:
    """Each centre claims the pixels within a step of it that have no nearer one."""
    rows, columns = clusters.shape
    for k in range(len(centres)):
        light, a, b = centres[k, 0], centres[k, 1], centres[k, 2]
        cx, cy = centres[k, 3], centres[k, 4]
        # Unsigned indices spare Numba's test for negative ones.
        left, right = np.uint64(max(cx - step + 1, 0)), np.uint64(min(cx + step + 1, columns))
        for y in range(np.uint64(max(cy - step + 1, 0)), np.uint64(min(cy + step + 1, rows))):
            down = (np.float32(y) - cy) ** 2
            for x in range(left, right):
                distance = stiffness * ((np.float32(x) - cx) ** 2 + down)
                distance += (lab[y, x, 0] - light) ** 2
                distance += (lab[y, x, 1] - a) ** 2 + (lab[y, x, 2] - b) ** 2
                # Arithmetic, because a branch here is mispredicted half the time.
                clusters[y, x] += (distance < nearest[y, x]) * (k - clusters[y, x])
                nearest[y, x] = min(distance, nearest[y, x])


@kernel("void(u1[:,:,::1], i4[:,::1], f4[:,::1])")
def _add_up(lab: Pixels, labels: Labels, sums: Floats) -> None:
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            k = np.uint64(labels[y, x])
            for channel in range(3):
                sums[k, channel] += lab[y, x, channel]
            sums[k, 3] += np.float32(x)
            sums[k, 4] += np.float32(y)
            sums[k, 5] += np.float32(1)


@kernel("void(i4[::1], i8, i8, i4[::1], i4[::1])")
def _connect(clusters: Labels, columns: int, smallest: int, piece: Labels, labels: Labels) -> None:
    """Labels each connected piece of a cluster; a small one joins the superpixel before it."""
    count = 0
    for start in range(len(clusters)):
        if labels[start] >= 0:
            continue
        labels[start], piece[0] = count, start
        size, visited = 1, 0
        while visited < size:
            at = piece[visited]
            visited += 1
            x = np.uint32(at) % np.uint32(columns)
            for near in (at - (x > 0), at + (x < columns - 1), at - columns, at + columns):
                if 0 <= near < len(labels) and labels[near] < 0 and clusters[near] == clusters[at]:
                    labels[near], piece[size] = count, near
                    size += 1
        if size >= smallest or start == 0:
            count += 1
        else:
            neighbour = labels[start - 1 if start % columns else start - columns]
            for i in range(size):
                labels[piece[i]] = neighbour
