"""A detector's boxes, which come with a frame or as a command."""

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import (
    MAX_DETECTIONS,
    Box,
    Detection,
    InvalidDetectionError,
    checked_detections,
)

from ..errors import Reason, Refusal
from ..media.frames import DetectionBatch
from .results import box_message, read_box


def read_batch(message: pb.Detections) -> DetectionBatch:
    """Checks them at once, so that a list or a label past its limit is never queued."""
    detections = (
        Detection(read_box(each.box), each.score if each.HasField("score") else 1.0, each.label)
        for each in message.items[: MAX_DETECTIONS + 1]
    )
    try:
        return DetectionBatch(tuple(checked_detections(detections)))
    except InvalidDetectionError as error:
        return DetectionBatch(error=Refusal(Reason.INVALID_DETECTION, str(error)).failure)


def batch_message(batch: DetectionBatch) -> pb.Detections:
    message = pb.Detections()
    for box, score, label in batch.detections:
        message.items.add(box=box_message(Box(*box)), score=score, label=label)
    return message
