"""Single-object trackers that say when they cannot see the target."""

from keepsight_trackers.box import Box
from keepsight_trackers.detection import (
    MAX_DETECTIONS,
    MAX_LABEL_LENGTH,
    Detection,
    checked_detections,
    describe_matching,
)
from keepsight_trackers.errors import (
    DuplicateTargetError,
    InvalidBoxError,
    InvalidDetectionError,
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
from keepsight_trackers.result import Origin, Result, State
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
    "MAX_DETECTIONS",
    "MAX_LABEL_LENGTH",
    "Box",
    "Clock",
    "Detection",
    "DuplicateTargetError",
    "Frame",
    "InvalidBoxError",
    "InvalidDetectionError",
    "InvalidFrameError",
    "InvalidParameterError",
    "Origin",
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
    "checked_detections",
    "create",
    "describe_matching",
    "describe_trackers",
    "tracker_names",
    "use_one_thread",
    "warm_up",
]
