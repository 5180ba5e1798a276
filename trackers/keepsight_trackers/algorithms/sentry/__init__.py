"""The default tracker."""

from keepsight_trackers.algorithms.sentry.tracker import Sentry

ALGORITHM = Sentry
