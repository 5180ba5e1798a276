"""Joint-sparse coding and singular value thresholding, against their definitions."""

import numpy as np
import pytest

from keepsight_trackers.parts.search.sparse import joint_sparse_codes, shrink_singular_values

USED = [3, 17, 40]


def problems():
    """Three stacked problems whose signals all mix the same few of 60 atoms."""
    random = np.random.default_rng(0)
    atoms = random.standard_normal((3, 60, 24), np.float32)
    atoms /= np.linalg.norm(atoms, axis=2, keepdims=True)
    signals = random.uniform(0.5, 1, (3, 5, 3)) @ atoms[:, USED] + random.normal(
        0, 0.01, (3, 5, 24)
    )
    return atoms, signals.astype(np.float32)


@pytest.mark.parametrize("penalty", [0.5, 4.0])
@pytest.mark.parametrize("sparsity", [0.02, 0.4])
def test_codes_meet_the_optimality_conditions(sparsity, penalty):
    atoms, signals = problems()
    codes = joint_sparse_codes(atoms, signals, sparsity, penalty, 3000, tolerance=2e-6)
    slopes = ((signals - codes @ atoms) @ atoms.transpose(0, 2, 1)).transpose(0, 2, 1)
    rows = codes.transpose(0, 2, 1)
    lengths = np.linalg.norm(rows, axis=2)
    used = lengths > 0
    assert used.any() and not used.all()
    assert slopes[used] == pytest.approx(sparsity * rows[used] / lengths[used, None], abs=1e-3)
    assert np.linalg.norm(slopes[~used], axis=1).max() <= sparsity + 1e-3


def test_codes_pick_the_atoms_that_made_the_signals():
    codes = joint_sparse_codes(*problems(), 0.4, 1.0, 200)
    for lengths in np.linalg.norm(codes, axis=1):
        assert np.flatnonzero(lengths > 0.1).tolist() == USED


def test_blank_atoms_code_nothing():
    atoms, signals = problems()
    assert not joint_sparse_codes(0 * atoms, signals, 0.1, 1.0, 10).any()


@pytest.mark.parametrize(("threshold", "rank"), [(0.0, 5), (1.5, 3), (20.0, 0)])
def test_singular_values_are_shrunk_and_the_vectors_kept(threshold, rank):
    random = np.random.default_rng(0)
    left, _, right = np.linalg.svd(random.normal(size=(5, 80)), full_matrices=False)
    values = np.array([9, 4, 2, 1, 0.3])
    shrunk = shrink_singular_values(((left * values) @ right).astype(np.float32), threshold)
    assert shrunk == pytest.approx((left * np.maximum(values - threshold, 0)) @ right, abs=1e-4)
    assert np.linalg.matrix_rank(shrunk, tol=1e-3) == rank
