"""Events, as the store's log and a session's record hold them."""

from collections.abc import Iterable

from keepsight.v1 import tracking_pb2 as pb

from ..session.events import EndCause, Event, EventKind
from .enums import EnumMap
from .results import ORIGIN_NUMBERS, box_message, read_box, read_origin

_KINDS = EnumMap(EventKind, pb.EventKind.DESCRIPTOR)
_CAUSES = EnumMap(EndCause, pb.EndCause.DESCRIPTOR)


def event_message(event: Event) -> pb.Event:
    """The log adds the session's id and the cursor."""
    return pb.Event(
        kind=_KINDS.numbers[event.kind] if event.kind else pb.EVENT_KIND_UNSPECIFIED,
        unix_us=event.unix_us,
        target_id=event.target_id,
        box=box_message(event.box) if event.box else None,
        frame_id=event.frame_id,
        capture_time_us=event.time_us,
        label=event.label,
        origin=ORIGIN_NUMBERS[event.origin] if event.origin else pb.TARGET_ORIGIN_UNSPECIFIED,
        cause=_CAUSES.numbers[event.cause] if event.cause else pb.END_CAUSE_UNSPECIFIED,
    )


def read_announced(message: pb.Event) -> Event:
    """Reads what a record keeps of one target's events."""
    return Event(
        _KINDS.members.get(message.kind),
        target_id=message.target_id,
        box=read_box(message.box),
        frame_id=message.frame_id if message.HasField("frame_id") else None,
        time_us=message.capture_time_us if message.HasField("capture_time_us") else None,
        label=message.label,
        origin=read_origin(message.origin),
    )


def serialized(events: Iterable[Event]) -> list[bytes]:
    return [event_message(event).SerializeToString() for event in events]


OPENED, STALLED, CAME_BACK, DELETED = serialized(
    [
        Event(EventKind.SESSION_OPENED),
        Event(EventKind.CAMERA_STALLED),
        Event(EventKind.CAMERA_CAME_BACK),
        Event(EventKind.SESSION_CLOSED, cause=EndCause.DELETED),
    ]
)
