"""Builds the message for a detector's boxes. The server checks their values."""

from collections.abc import Iterable
from itertools import islice
from typing import SupportsFloat

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.errors import InvalidDetectionError
from keepsight_client.frames import Detection


def detections_message(detections: Iterable[Detection], max_count: int) -> pb.Detections:
    """Raises InvalidDetectionError. One more than `max_count` is enough for the server's error."""
    if not isinstance(detections, Iterable) or isinstance(detections, str | bytes | Detection):
        raise _invalid(f"detections are a list of Detection, not {detections!r:.80}")
    message = pb.Detections()
    for index, detection in enumerate(islice(detections, max_count + 1)):
        try:
            _fill(message.items.add(), Detection(*detection))
        except TypeError, ValueError, OverflowError:
            raise _invalid(
                f"detection {index} must be Detection((x, y, width, height), score, label) "
                f"with text as its label, not {detection!r:.120}"
            ) from None
    return message


def fill_box(message: pb.Box, box: Iterable[SupportsFloat]) -> None:
    """Raises TypeError, ValueError or OverflowError unless the box is four numbers."""
    if isinstance(box, str | bytes):
        raise TypeError("not text")
    message.x, message.y, message.width, message.height = map(float, box)


def _fill(message: pb.Detection, detection: Detection) -> None:
    fill_box(message.box, detection.box)
    message.score, message.label = float(detection.score), detection.label


def _invalid(problem: str) -> InvalidDetectionError:
    error = InvalidDetectionError(problem)
    error.reason = "INVALID_DETECTION"
    return error
