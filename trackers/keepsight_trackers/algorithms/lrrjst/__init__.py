"""The low-rank reverse joint sparse tracker."""

from keepsight_trackers.algorithms.lrrjst.tracker import Lrrjst

ALGORITHM = Lrrjst
