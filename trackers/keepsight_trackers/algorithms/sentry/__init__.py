"""The default tracker."""

from keepsight_trackers.algorithms.sentry.tracker import Sentry
from keepsight_trackers.parts.network.runner import network

network()  # It is loaded now, so that no frame waits for it.

ALGORITHM = Sentry
