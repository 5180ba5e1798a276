"""Single-object trackers that say when they cannot see the target."""

from keepsight_trackers.box import Box
from keepsight_trackers.errors import (
    DuplicateTargetError,
    InvalidBoxError,
    InvalidFrameError,
    InvalidParameterError,
    SnapshotError,
    TrackerError,
    UnknownTargetError,
    UnknownTrackerError,
)
from keepsight_trackers.frame import Frame
from keepsight_trackers.group import DEFAULT_LOST_TIMEOUT, TargetGroup
from keepsight_trackers.parameters import ParameterInfo
from keepsight_trackers.result import Result, State
from keepsight_trackers.runtime.registry import (
    DEFAULT_TRACKER,
    TrackerInfo,
    describe_trackers,
    tracker_names,
)
from keepsight_trackers.runtime.threads import use_one_thread, warm_up
from keepsight_trackers.scene.clock import Clock
from keepsight_trackers.tracker import Tracker, create

__all__ = [
    "DEFAULT_LOST_TIMEOUT",
    "DEFAULT_TRACKER",
    "Box",
    "Clock",
    "DuplicateTargetError",
    "Frame",
    "InvalidBoxError",
    "InvalidFrameError",
    "InvalidParameterError",
    "ParameterInfo",
    "Result",
    "SnapshotError",
    "State",
    "TargetGroup",
    "Tracker",
    "TrackerError",
    "TrackerInfo",
    "UnknownTargetError",
    "UnknownTrackerError",
    "create",
    "describe_trackers",
    "tracker_names",
    "use_one_thread",
    "warm_up",
]
