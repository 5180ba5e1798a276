"""Joint-sparse coding and low-rank approximation. Signals and atoms are rows."""

import numpy as np
from scipy.linalg.lapack import spotrf, strtri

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
    `penalty` is ADMM's own, which changes the speed and not the solution.
    """
    whitened = _woodbury_factor(atoms, penalty)
    transposed = np.ascontiguousarray(whitened.transpose(0, 2, 1))
    pull = product(signals, atoms.transpose(0, 2, 1)) / np.float32(penalty)
    codes, dual, target = np.zeros_like(pull), np.zeros_like(pull), pull.copy()
    for _ in range(iterations):
        ridge = target - product(product(target, whitened), transposed)
        if _shrink_and_ascend(ridge, pull, sparsity / penalty, codes, dual, target) < tolerance**2:
            break
    return codes


def _woodbury_factor(atoms: Floats, penalty: float) -> Floats:
    """W with (I + A Aᵀ / penalty)⁻¹ = I - W Wᵀ, from a system only as large as an atom is long."""
    grams = product(atoms.transpose(0, 2, 1), atoms)
    grams += penalty * np.eye(atoms.shape[2], dtype=np.float32)
    for gram in grams:
        gram[:] = strtri(spotrf(gram, lower=True)[0], lower=True)[0].T
    return product(atoms, grams)


@kernel("f4(f4[:,:,::1], f4[:,:,::1], f4, f4[:,:,::1], f4[:,:,::1], f4[:,:,::1])")
def _shrink_and_ascend(
    ridge: Floats, pull: Floats, threshold: float, codes: Floats, dual: Floats, target: Floats
) -> float:
    """Shrinks each atom's codes together, steps the dual and sets the next ridge solve's `target`.

    Returns the mean over the problems of the squared primal and dual residuals.
    """
    problems, signals, atoms = ridge.shape
    kept = np.empty(atoms, np.float32)
    residual = np.float32(0)
    for k in range(problems):
        kept[:] = 1e-20
        for n in range(signals):
            for m in range(atoms):
                dual[k, n, m] += codes[k, n, m] + _RELAXATION * (ridge[k, n, m] - codes[k, n, m])
                kept[m] += dual[k, n, m] ** 2
        for m in range(atoms):
            kept[m] = max(np.float32(1) - threshold / np.sqrt(kept[m]), np.float32(0))
        for n in range(signals):
            for m in range(atoms):
                code = kept[m] * dual[k, n, m]
                residual += (code - codes[k, n, m]) ** 2 + (code - ridge[k, n, m]) ** 2
                codes[k, n, m] = code
                dual[k, n, m] -= code
                target[k, n, m] = pull[k, n, m] + code - dual[k, n, m]
    return float(residual / problems)
