"""SLIC, on pictures whose regions are known."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from keepsight_trackers.parts.features.slic import slic, superpixel_means


def known_regions():
    """A disc and a slanted band on a ground, none of them aligned with the seeds."""
    regions = np.zeros((60, 83), np.uint8)
    cv2.circle(regions, (25, 28), 17, 1, -1)
    cv2.line(regions, (50, -5), (75, 65), 2, 13)
    colours = np.array([[60, 128, 128], [150, 170, 110], [60, 90, 170]])
    noise = np.random.default_rng(0).integers(-4, 5, (*regions.shape, 3))
    return regions, (colours[regions] + noise).astype(np.uint8)


def purity(labels, regions):
    """The share of pixels that lie in their superpixel's main region."""
    overlaps = np.zeros((labels.max() + 1, 3))
    np.add.at(overlaps, (labels, regions), 1)
    return overlaps.max(axis=1).sum() / labels.size


def test_superpixels_follow_the_edges_that_a_grid_cuts():
    regions, picture = known_regions()
    rows, columns = np.indices(regions.shape)
    assert purity(slic(picture, 8, 20), regions) > 0.99
    assert purity(rows // 8 * 11 + columns // 8, regions) < 0.92


def test_superpixels_are_connected_and_of_about_the_size_asked():
    labels = slic(known_regions()[1], 8, 20)
    assert labels.max() + 1 == pytest.approx(labels.size / 64, rel=0.15)
    assert all(ndimage.label(labels == k)[1] == 1 for k in range(labels.max() + 1))


def test_a_flat_picture_is_cut_into_squares():
    labels = slic(np.full((20, 30, 3), 99, np.uint8), 5, 20)
    rows, columns = np.indices(labels.shape)
    assert np.array_equal(labels, rows // 5 * 6 + columns // 5)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (3, 3), (33, 47)])
def test_noise_of_any_shape_is_labelled_without_gaps(shape):
    labels = slic(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8), 5, 20)
    assert np.unique(labels).tolist() == list(range(labels.max() + 1))


def test_means_are_those_of_each_label():
    regions, picture = known_regions()
    for k, row in enumerate(superpixel_means(picture, regions.astype(np.int32))):
        ys, xs = np.nonzero(regions == k)
        assert row == pytest.approx([*picture[ys, xs].mean(axis=0), xs.mean(), ys.mean(), len(xs)])
