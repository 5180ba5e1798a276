"""The answers to the calls that list trackers and sessions."""

from functools import cache

from google.protobuf.message import DecodeError

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import DEFAULT_TRACKER, describe_trackers

from ..session.saved import seconds_since
from ..store import Entry

_PARAMETER_TYPES = {
    bool: pb.PARAMETER_TYPE_BOOL,
    int: pb.PARAMETER_TYPE_INT,
    float: pb.PARAMETER_TYPE_FLOAT,
}
_MAX_RECORD_AGE_SECONDS = 10.0  # a holder that has not saved for this long is taken to be dead


@cache
def tracker_list() -> pb.ListTrackersResponse:
    response = pb.ListTrackersResponse(default_tracker=DEFAULT_TRACKER)
    for tracker in describe_trackers():
        parameters = response.trackers.add(name=tracker.name, summary=tracker.summary).parameters
        for parameter in tracker.parameters:
            parameters.add(
                name=parameter.name,
                type=_PARAMETER_TYPES[type(parameter.default)],
                default_value=float(parameter.default),
                minimum=float(parameter.minimum),
                maximum=float(parameter.maximum),
                description=parameter.description,
            )
    return response


def session_view(session_id: str, entry: Entry, live: stored.Record | None) -> pb.Session:
    """Shows a stored session, or its `live` record where this worker has that."""
    try:
        saved = live or stored.Record.FromString(entry.record)
    except DecodeError:
        return pb.Session(session_id=session_id)  # enough to delete it by
    view, age = saved.session, seconds_since(saved.saved_unix_us)
    view.connected = entry.held and age < _MAX_RECORD_AGE_SECONDS
    if not view.connected and view.HasField("last_frame_age_seconds"):
        view.last_frame_age_seconds += age
    view.targets.extend(pending_targets(saved))
    view.target_count = len(view.targets)
    return view


def pending_targets(record: stored.Record) -> list[pb.Target]:
    """The targets that have been added, and wait for their first frame."""
    return [
        pb.Target(
            target_id=each.command.target_id,
            box=each.command.add.box,
            pending=True,
            label=each.command.add.label,
            origin=each.origin,
        )
        for each in record.waiting
        if each.command.HasField("add")
    ]
