"""Local binary patterns, against a plain statement of them."""

import numpy as np
import pytest

from keepsight_trackers.parts.features.lbp import lbp, lbp_cosine

GREYS = np.random.default_rng(0).integers(0, 9, (3, 7, 10)).astype(np.float32)


def plain_bits(grey):
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    return np.array(
        [
            [[grey[y + dy, x + dx] >= grey[y, x] for dy, dx in ring] for x in range(1, 9)]
            for y in range(1, 6)
        ]
    )


def test_each_bit_compares_one_neighbour():
    assert lbp(GREYS).tolist() == [(plain_bits(g) @ 2 ** np.arange(8)).tolist() for g in GREYS]


def test_codes_ignore_a_change_of_lighting():
    assert np.array_equal(lbp(GREYS), lbp(3 * GREYS**2 + 20))


def test_cosine_is_that_of_the_signed_bits():
    signs = np.array([2.0 * plain_bits(grey).ravel() - 1 for grey in GREYS])
    expected = signs @ signs[0] / signs.shape[1]
    assert lbp_cosine(lbp(GREYS), lbp(GREYS[0])) == pytest.approx(expected, abs=1e-6)
