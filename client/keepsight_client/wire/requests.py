"""Builds the messages that open, change and look at a session, and checks their arguments."""

import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import SupportsFloat, SupportsIndex

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.errors import (
    InvalidBoxError,
    InvalidRequestError,
    InvalidSettingsError,
    KeepsightError,
)
from keepsight_client.frames import Codec, Detection
from keepsight_client.wire.detections import detections_message, fill_box
from keepsight_client.wire.frames import microseconds

type BoxLike = Iterable[SupportsFloat]
type SizeLike = tuple[SupportsIndex, SupportsIndex]

CODECS: dict[Codec | None, pb.Codec.ValueType] = {
    None: pb.CODEC_IMAGES,
    "h264": pb.CODEC_H264,
    "h265": pb.CODEC_H265,
}
_HOLDER_ID_BYTES = 16


@contextmanager
def reraise_as(error_type: type[KeepsightError], advice: str) -> Iterator[None]:
    """Turn Python's and protobuf's errors about a bad argument into one of the SDK's."""
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        raise error_type(f"{advice} ({error})") from None


def session_settings(
    *,
    tracker: str | None,
    parameters: Mapping[str, float] | None,
    codec: Codec | None,
    rotation: int,
    keep_latest: bool,
    lost_timeout: float | None,
    end_on_exit: bool,
    labels: Mapping[str, str] | None,
    matching: Mapping[str, float] | None,
) -> pb.SessionSettings:
    if codec not in CODECS:
        raise InvalidSettingsError(f'codec is "h264", "h265" or None for pictures, not {codec!r}')
    policy = pb.OVERLOAD_POLICY_KEEP_LATEST if keep_latest else pb.OVERLOAD_POLICY_WAIT
    with reraise_as(InvalidSettingsError, "parameters are numbers, and names and labels are text"):
        return pb.SessionSettings(
            tracker=tracker or "",
            parameters={name: float(value) for name, value in (parameters or {}).items()},
            codec=CODECS[codec],
            rotation_degrees=operator.index(rotation) % 360,
            overload_policy=policy,
            lost_timeout_seconds=lost_timeout,
            end_on_exit=bool(end_on_exit),
            labels=labels or {},
            matching={name: float(value) for name, value in (matching or {}).items()},
        )


def create_session(session_id: str | None, settings: pb.SessionSettings, resume: bool) -> pb.Open:
    mode = pb.OPEN_MODE_CREATE_OR_RESUME if resume else pb.OPEN_MODE_CREATE
    return _open(session_id, mode, settings)


def resume_session(session_id: str) -> pb.Open:
    return _open(session_id, pb.OPEN_MODE_RESUME, None)


def add_command(
    target_id: str,
    box: BoxLike,
    at: SupportsIndex | None,
    at_time: float | None,
    drawn_on: SizeLike | None,
    label: str,
) -> pb.Command:
    command = _command(target_id, at, at_time)
    _fill_box(command.add, box, drawn_on)
    with reraise_as(InvalidRequestError, "a label is text"):
        command.add.label = label
    return command


def correct_command(
    target_id: str,
    box: BoxLike,
    at: SupportsIndex | None,
    at_time: float | None,
    drawn_on: SizeLike | None,
    forget: bool,
) -> pb.Command:
    command = _command(target_id, at, at_time)
    _fill_box(command.correct, box, drawn_on)
    command.correct.forget_appearance = bool(forget)
    return command


def remove_command(target_id: str) -> pb.Command:
    command = _command(target_id)
    command.remove.SetInParent()
    return command


def pin_command(target_id: str) -> pb.Command:
    command = _command(target_id)
    command.pin.SetInParent()
    return command


def detect_command(
    detections: Iterable[Detection], at: SupportsIndex | None, at_time: float | None, max_count: int
) -> pb.Command:
    command = _command("", at, at_time)
    command.detect.CopyFrom(detections_message(detections, max_count))
    return command


def watch_request(
    session_id: str, preview_rate: float | None, max_size: SizeLike | None, recent: bool
) -> pb.WatchRequest:
    with reraise_as(InvalidRequestError, "a session id is text"):
        request = pb.WatchRequest(session_id=session_id, recent=bool(recent))
    if preview_rate is not None:
        with reraise_as(InvalidRequestError, "`preview_rate` is pictures a second"):
            if not preview_rate > 0:
                raise ValueError("it must be above 0")
            request.previews.max_rate = preview_rate
    if max_size is not None:
        _fill_max_size(request.previews.max_size, max_size)
    return request


def picture_request(
    session_id: str, at: SupportsIndex | None, max_size: SizeLike | None, allow_older: bool
) -> pb.GetPictureRequest:
    with reraise_as(InvalidRequestError, "a session id is text"):
        request = pb.GetPictureRequest(session_id=session_id, allow_older=bool(allow_older))
    if at is not None:
        with reraise_as(InvalidRequestError, "`at` is the frame_id of a reply"):
            request.frame_id = operator.index(at)
    if max_size is not None:
        _fill_max_size(request.max_size, max_size)
    return request


def events_request(
    after: str | None, session_id: str | None, recent: int | None, follow: bool
) -> pb.StreamEventsRequest:
    with reraise_as(InvalidRequestError, "`after` and `session_id` are text, and `recent` a count"):
        return pb.StreamEventsRequest(
            after=after or "",
            recent_count=recent,
            session_id=session_id or "",
            stored_only=not follow,
        )


def _fill_max_size(message: pb.Size, size: SizeLike) -> None:
    with reraise_as(InvalidRequestError, "a picture's size is (width, height)"):
        message.width, message.height = map(operator.index, size)


def _open(
    session_id: str | None, mode: pb.OpenMode.ValueType, settings: pb.SessionSettings | None
) -> pb.Open:
    holder_id = os.urandom(_HOLDER_ID_BYTES).hex()
    with reraise_as(InvalidSettingsError, "a session id is text"):
        return pb.Open(
            session_id=session_id or "", mode=mode, settings=settings, holder_id=holder_id
        )


def _command(
    target_id: str, at: SupportsIndex | None = None, at_time: float | None = None
) -> pb.Command:
    if at is not None and at_time is not None:
        raise InvalidRequestError("give `at` or `at_time`, not both")
    with reraise_as(InvalidRequestError, "a target id is text"):
        command = pb.Command(target_id=target_id)
    if at is not None:
        with reraise_as(InvalidRequestError, "`at` is the frame_id of a reply"):
            command.at_frame_id = operator.index(at)
    if at_time is not None:
        command.at_time_us = microseconds(at_time, InvalidRequestError)
    return command


def _fill_box(action: pb.Add | pb.Correct, box: BoxLike, drawn_on: SizeLike | None) -> None:
    with reraise_as(InvalidBoxError, "a box is four numbers: x, y, width, height"):
        fill_box(action.box, box)
    if drawn_on is not None:
        with reraise_as(InvalidBoxError, "drawn_on is a picture's (width, height)"):
            action.drawn_on.width, action.drawn_on.height = map(operator.index, drawn_on)
