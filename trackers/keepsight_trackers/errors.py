"""What the library raises. A call that raises leaves every target as it was."""


class TrackerError(ValueError):
    """Base of every error that bad input causes."""


class InvalidBoxError(TrackerError):
    """The box is not four finite numbers with an area inside the frame."""


class InvalidDetectionError(TrackerError):
    """A detection's box, score or label is not valid, or there are too many."""


class InvalidFrameError(TrackerError):
    """The frame is not a picture, or its time is not a number."""


class UnknownTrackerError(TrackerError):
    """No tracker has that name."""


class InvalidParameterError(TrackerError):
    """The tracker has no such parameter, or the value is out of its bounds."""


class UnknownTargetError(TrackerError):
    """No target has that id."""


class DuplicateTargetError(TrackerError):
    """A target already has that id."""


class SnapshotError(TrackerError):
    """The snapshot is damaged, or other tracker code wrote it."""
