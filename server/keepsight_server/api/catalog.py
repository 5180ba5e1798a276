"""The answers to the calls that list trackers and sessions."""

from functools import cache

from google.protobuf.message import DecodeError

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import DEFAULT_TRACKER, describe_trackers

from ..session.clock import seconds_since
from ..store import Entry
from ..store.leases import serial_of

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


def parse_record(entry: Entry) -> stored.Record:
    """A damaged one is read as empty, which is enough to list and delete its session."""
    try:
        return stored.Record.FromString(entry.record)
    except DecodeError:
        return stored.Record()


def is_connected(entry: Entry, record: stored.Record) -> bool:
    # A lease's serial is the time at which it was taken, and a new holder has not saved yet.
    last_sign_us = max(record.saved_unix_us, serial_of(entry.lease) or 0)
    return entry.held and seconds_since(last_sign_us) < _MAX_RECORD_AGE_SECONDS


def session_view(
    session_id: str, entry: Entry, live: stored.Record | None, default_stall_timeout: float
) -> pb.Session:
    """Shows a stored session, or its `live` record where this worker has that."""
    saved = live or parse_record(entry)
    view = saved.session
    view.session_id, view.connected = session_id, is_connected(entry, saved)
    idle_seconds = seconds_since(view.created_unix_us)
    if view.HasField("last_frame_age_seconds"):
        if not view.connected:
            view.last_frame_age_seconds += seconds_since(saved.saved_unix_us)
        idle_seconds = view.last_frame_age_seconds
    view.stall_timeout_seconds = view.stall_timeout_seconds or default_stall_timeout
    view.stalled = idle_seconds >= view.stall_timeout_seconds
    if view.stalled or not view.connected:
        view.frame_rate = 0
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
