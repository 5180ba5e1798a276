"""The paper's three scores. Patches come as (patch, particle or template, value)."""

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.features.lbp import lbp, lbp_cosine
from keepsight_trackers.parts.products import product
from keepsight_trackers.parts.search.sparse import joint_sparse_codes

_PENALTY = 4.0
# The paper's thresholds 1 to 4, each as a share of the best particle's value.
_LEAST_ROW, _LEAST_SIMILARITY, _LEAST_POINTS, _LEAST_TEXTURE = 0.05, 0.9, 0.4, 0.9


def sparse_points(
    candidates: Floats, positives: Floats, sparsity: float, iterations: int
) -> Floats:
    """A point for each patch that helps to code the positives and resembles them.

    A particle with few points gets none.
    """
    # At unit norm, `sparsity` is the cosine under which a patch is coded by no particle at all.
    signals = positives / (np.linalg.norm(positives, axis=(1, 2), keepdims=True) + np.float32(1e-6))
    codes = joint_sparse_codes(candidates, signals, sparsity, _PENALTY, iterations)
    rows = np.sqrt((codes * codes).sum(axis=1))
    similarity = (candidates @ positives.mean(axis=1)[..., np.newaxis])[..., 0]
    earned = _near_best(rows, _LEAST_ROW) & _near_best(similarity, _LEAST_SIMILARITY)
    points: Floats = earned.sum(axis=0, dtype=np.float32)
    return points * _near_best(points, _LEAST_POINTS)


def votes(candidates: Floats, templates: Floats) -> Floats:
    """How many template patches find each particle the most similar."""
    chosen = product(templates, candidates.transpose(0, 2, 1)).argmax(axis=2)
    return np.bincount(chosen.ravel(), minlength=candidates.shape[1]).astype(np.float32)


def texture_likeness(greys: Floats, template: Floats) -> Floats:
    """The cosine of each particle's LBP with the template's; 0 for the poor ones."""
    cosines = lbp_cosine(lbp(greys), lbp(template))
    return cosines * _near_best(cosines, _LEAST_TEXTURE)


def _near_best(values: Floats, share: float) -> NDArray[np.bool_]:
    best: Floats = np.maximum(values.max(axis=-1, keepdims=True), 0)
    return values > share * best
