"""SLIC superpixels, matched by colour and located by mean shift."""

from keepsight_trackers.algorithms.superpixel.tracker import Superpixel

ALGORITHM = Superpixel
