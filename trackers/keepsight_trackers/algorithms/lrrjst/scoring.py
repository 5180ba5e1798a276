"""The paper's three scores. Patches come as (patch, particle or template, value)."""

import math

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.features.lbp import lbp, lbp_cosine
from keepsight_trackers.parts.products import product
from keepsight_trackers.parts.search.sparse import joint_sparse_codes

_PENALTY = 4.0
# A patch resembles the positives if it is among the most similar: this share of the particles,
# and no more than this many. Only those are coded, since no other could earn a point.
_ALIKE_SHARE, _MOST_ALIKE = 1 / 3, 48
_LEAST_ROW = 0.05
"""A row of the codes is large above this share of the patch's largest."""
_TEXTURE_SHARPNESS = 8


def sparse_points(
    candidates: Floats,
    positives: Floats,
    similarity: Floats,
    sparsity: float,
    iterations: int,
) -> NDArray[np.bool_]:
    """For each patch and particle, whether it resembles the positives and helps to code them."""
    count = min(math.ceil(_ALIKE_SHARE * similarity.shape[1]), _MOST_ALIKE)
    alike = np.arange(len(candidates))[:, np.newaxis], similarity.argpartition(-count)[:, -count:]
    # At unit norm, `sparsity` is the cosine under which a patch is coded by no particle at all.
    signals = positives / (np.linalg.norm(positives, axis=(1, 2), keepdims=True) + np.float32(1e-6))
    codes = joint_sparse_codes(candidates[alike], signals, sparsity, _PENALTY, iterations)
    rows = np.sqrt((codes * codes).sum(axis=1))
    earned = np.zeros(similarity.shape, np.bool_)
    earned[alike] = rows > _LEAST_ROW * rows.max(axis=1, keepdims=True)
    return earned


def votes(candidates: Floats, templates: Floats, worth: Floats) -> Floats:
    """Each template patch gives its `worth` to the particle that it finds the most similar."""
    chosen = product(templates, candidates.transpose(0, 2, 1)).argmax(axis=2)
    tally = np.bincount(chosen.ravel(), worth.repeat(chosen.shape[1]), candidates.shape[1])
    return tally.astype(np.float32)


def texture_likeness(greys: Floats, template: Floats) -> Floats:
    """Grows steeply with the cosine between each particle's LBP and the template's."""
    return np.exp(_TEXTURE_SHARPNESS * lbp_cosine(lbp(greys), lbp(template)))
