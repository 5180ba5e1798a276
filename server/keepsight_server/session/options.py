"""Checks the settings that a client chose for its session."""

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import (
    DEFAULT_LOST_TIMEOUT,
    DEFAULT_TRACKER,
    InvalidParameterError,
    TargetGroup,
    UnknownTrackerError,
)

from ..errors import Refusal
from ..limits import MAX_LABELS, check_name


def completed(chosen: pb.SessionSettings) -> pb.SessionSettings:
    """Returns a checked copy with the defaults filled in."""
    options = pb.SessionSettings(
        tracker=DEFAULT_TRACKER,
        codec=pb.CODEC_IMAGES,
        overload_policy=pb.OVERLOAD_POLICY_WAIT,
        lost_timeout_seconds=DEFAULT_LOST_TIMEOUT,
    )
    options.MergeFrom(chosen)
    options.DiscardUnknownFields()
    problems = {
        "the rotation must be 0, 90, 180 or 270": options.rotation_degrees not in (0, 90, 180, 270),
        "the codec is unknown": options.codec not in pb.Codec.values(),
        "the overload policy is unknown": options.overload_policy not in pb.OverloadPolicy.values(),
        f"a session has at most {MAX_LABELS} labels": len(options.labels) > MAX_LABELS,
    }
    for problem, found in problems.items():
        if found:
            raise Refusal(pb.ERROR_REASON_INVALID_REQUEST, problem)
    for key, value in options.labels.items():
        check_name("a label's key", key)
        check_name(f"label {key!r}", value)
    return options


def still_valid(stored: pb.SessionSettings) -> pb.SessionSettings:
    """A copy of stored settings, without the parameters that the tracker no longer accepts."""
    options = pb.SessionSettings()
    options.CopyFrom(stored)
    for name, value in stored.parameters.items():
        try:
            TargetGroup(stored.tracker, {name: value})
        except (InvalidParameterError, UnknownTrackerError):
            del options.parameters[name]
    return options


def new_group(options: pb.SessionSettings) -> TargetGroup:
    try:
        return TargetGroup(
            options.tracker,
            dict(options.parameters),
            options.lost_timeout_seconds,
            end_on_exit=options.end_on_exit,
        )
    except UnknownTrackerError as error:
        raise Refusal(pb.ERROR_REASON_UNKNOWN_TRACKER, str(error)) from None
    except InvalidParameterError as error:
        raise Refusal(pb.ERROR_REASON_INVALID_PARAMETER, str(error)) from None
