"""Colour histograms of an object and its surroundings, and the per-pixel score that they give."""

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.runtime.snapshot import Stateful

Bins = NDArray[np.uint16]


@kernel("u2[:,::1](u1[:,:,::1], i8)")
def colour_bins(bgr: Pixels, bits: int) -> Bins:
    """Each pixel's bin among 2 ** (3 * bits), for `bits` up to 5."""
    bins = np.empty(bgr.shape[:2], np.uint16)
    flat, out, drop = bgr.reshape(-1), bins.reshape(-1), 8 - bits
    for i in range(len(out)):
        blue, green, red = flat[3 * i] >> drop, flat[3 * i + 1] >> drop, flat[3 * i + 2] >> drop
        out[i] = (((blue << bits) | green) << bits) | red
    return bins


@kernel("f4[::1](u2[:,::1], f4[:,::1], i8)")
def histogram(bins: Bins, weights: Floats, size: int) -> Floats:
    """The share of the total weight in each bin; `weights` has the shape of `bins`."""
    shares = np.zeros(size, np.float32)
    total = np.float32(1e-9)
    for y in range(bins.shape[0]):
        for x in range(bins.shape[1]):
            shares[bins[y, x]] += weights[y, x]
            total += weights[y, x]
    gain = np.float32(1) / total
    for i in range(size):
        shares[i] *= gain
    return shares


@kernel("f4[:,::1](u2[:,::1], f4[::1], f4[::1], f4)")
def _object_shares(bins: Bins, inside: Floats, outside: Floats, regularisation: float) -> Floats:
    scores = np.empty(bins.shape, np.float32)
    for y in range(bins.shape[0]):
        for x in range(bins.shape[1]):
            own, other = inside[bins[y, x]], outside[bins[y, x]]
            scores[y, x] = own / (own + other + regularisation)
    return scores


class ColourModel(Stateful):
    """Running histograms of the object and of the background around it."""

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.object = np.zeros(8**bits, np.float32)
        self.background = np.zeros(8**bits, np.float32)

    def bins(self, bgr: Pixels) -> Bins:
        return colour_bins(bgr, self.bits)

    def learn(self, bins: Bins, inside: Floats, outside: Floats, rate: float) -> None:
        """Blends in the pixels under two weight masks; a rate of 1 starts afresh."""
        for model, weights in ((self.object, inside), (self.background, outside)):
            model += np.float32(rate) * (histogram(bins, weights, len(model)) - model)

    def score(self, bins: Bins, regularisation: float) -> Floats:
        """For each pixel, object / (object + background)."""
        return _object_shares(bins, self.object, self.background, regularisation)
