"""Joint-sparse coding and low-rank approximation. Signals and atoms are rows."""

import numpy as np

from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.parts.products import product

# Over-relaxation (Boyd et al. 2011, section 3.4.3) saves about a third of the iterations.
_RELAXATION = np.float32(1.7)


def shrink_singular_values(matrix: Floats, threshold: float) -> Floats:
    """The L that minimises ½‖matrix - L‖² + threshold · ‖L‖ (nuclear), for a wide matrix."""
    squares, vectors = np.linalg.eigh(matrix @ matrix.T)
    values = np.sqrt(np.maximum(squares, 1e-12))
    shrunk: Floats = (vectors * np.maximum(1 - threshold / values, 0)) @ vectors.T @ matrix
    return shrunk


def joint_sparse_codes(
    atoms: Floats,
    signals: Floats,
    sparsity: float,
    penalty: float,
    iterations: int,
    tolerance: float = 1e-3,
) -> Floats:
    """Solves a stack of problems min ½‖signals - X atoms‖² + sparsity · Σ ‖X[:, m]‖ by ADMM.

    `atoms` is (problems, M, length) and `signals` (problems, N, length); X is (problems, N, M).
    `penalty` is ADMM's own, which changes the speed and not the solution. The ridge solve inverts
    an M by M matrix, so it is meant for few atoms.
    """
    columns = atoms.transpose(0, 2, 1) / np.float32(penalty)
    ridges = product(atoms, columns) + np.eye(atoms.shape[1], dtype=np.float32)
    pulls = product(signals, columns)
    codes = np.zeros_like(pulls)
    for ridge, pull, code in zip(ridges, pulls, codes, strict=True):
        _admm(ridge, pull, sparsity / penalty, iterations, tolerance, code)
    return codes


@kernel("void(f4[:,::1])")
def _invert(matrix: Floats) -> None:
    """Gauss-Jordan elimination in place. A positive definite matrix needs no pivoting."""
    pivot_row = np.empty(len(matrix), np.float32)
    for p in range(len(matrix)):
        gain = np.float32(1) / matrix[p, p]
        matrix[p, p] = 1
        for j in range(len(matrix)):
            pivot_row[j] = gain * matrix[p, j]
        for i in range(len(matrix)):
            factor = matrix[i, p]
            matrix[i, p] = 0
            for j in range(len(matrix)):
                matrix[i, j] -= factor * pivot_row[j]
        matrix[p] = pivot_row


@kernel("void(f4[:,::1], f4[:,::1], f4, i8, f4, f4[:,::1])")
def _admm(
    ridge: Floats, pull: Floats, threshold: float, iterations: int, tolerance: float, codes: Floats
) -> None:
    """A ridge solve, shrinkage of each atom's codes together, and a dual step, until they agree."""
    signals, atoms = codes.shape
    _invert(ridge)
    dual, solved = np.zeros_like(codes), np.empty_like(codes)
    kept = np.empty(atoms, np.float32)
    for _ in range(iterations):
        solved[:] = 0
        kept[:] = 1e-20
        for n in range(signals):
            for j in range(atoms):
                target = pull[n, j] + codes[n, j] - dual[n, j]
                for m in range(atoms):
                    solved[n, m] += target * ridge[j, m]
            for m in range(atoms):
                dual[n, m] += codes[n, m] + _RELAXATION * (solved[n, m] - codes[n, m])
                kept[m] += dual[n, m] ** 2
        for m in range(atoms):
            kept[m] = max(np.float32(1) - threshold / np.sqrt(kept[m]), np.float32(0))
        residual = np.float32(0)
        for n in range(signals):
            for m in range(atoms):
                code = kept[m] * dual[n, m]
                residual += (code - codes[n, m]) ** 2 + (code - solved[n, m]) ** 2
                codes[n, m] = code
                dual[n, m] -= code
        if residual < tolerance**2:
            break
