"""Builds the message for a frame, from any form in which a caller may give one."""

from typing import Any

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.errors import InvalidFrameError, KeepsightError
from keepsight_client.frames import Frame

_PIXEL_FORMATS = {
    "bgr": pb.PIXEL_FORMAT_BGR,
    "rgb": pb.PIXEL_FORMAT_RGB,
    "grey": pb.PIXEL_FORMAT_GREY,
    "nv12": pb.PIXEL_FORMAT_NV12,
}
# By a frame's (gap, clock_jump).
_DISCONTINUITIES = {
    (True, False): pb.DISCONTINUITY_GAP,
    (False, True): pb.DISCONTINUITY_CLOCK_JUMP,
    (True, True): pb.DISCONTINUITY_RESTART,
}
_UNTIMED_PACKET_SPACING_US = 33_333  # 30 frames a second
_MAX_TIME_SECONDS = 9e12  # What 64 bits of microseconds hold.


def frame_request(frame: Frame, frame_id: int, video: bool) -> pb.TrackRequest:
    """Build the message for a frame. It holds a copy, so the caller may reuse its buffer."""
    request = pb.TrackRequest()
    message = request.frame
    message.frame_id = frame_id
    if frame.time is not None:
        message.capture_time_us = microseconds(frame.time)
    if frame.gap or frame.clock_jump:
        message.discontinuity = _DISCONTINUITIES[bool(frame.gap), bool(frame.clock_jump)]
    if frame.damaged:
        message.damaged = True
    if video:
        _fill_packet(message, frame)
    elif frame.keyframe is not None or frame.decode_only:
        raise InvalidFrameError('for video packets, open the session with codec="h264" or "h265"')
    elif isinstance(frame.data, bytes) and frame.pixel_format is None:
        message.image = frame.data
    else:
        _fill_from_buffer(message, frame)
    return request


def microseconds(seconds: float, error_type: type[KeepsightError] = InvalidFrameError) -> int:
    try:
        if abs(float(seconds)) < _MAX_TIME_SECONDS:
            return round(float(seconds) * 1e6)
    except TypeError, ValueError, OverflowError:
        pass
    raise error_type(f"a frame's time is a finite number of seconds, not {seconds!r}")


def _fill_packet(message: pb.Frame, frame: Frame) -> None:
    if frame.keyframe is None:
        raise InvalidFrameError(
            "a video session takes packets: send Frame(data, time=..., keyframe=True or False)"
        )
    packet = message.packet
    packet.data = frame.data if isinstance(frame.data, bytes) else _view(frame.data).tobytes()
    packet.keyframe = bool(frame.keyframe)
    packet.decode_only = bool(frame.decode_only)
    untimed_us = message.frame_id * _UNTIMED_PACKET_SPACING_US
    packet.presentation_time_us = untimed_us if frame.time is None else message.capture_time_us


def _view(data: Any) -> memoryview:
    try:
        view = memoryview(data)
    except TypeError, ValueError:
        raise InvalidFrameError(
            f"a frame is an image file's bytes or a uint8 array, not {type(data).__name__}"
        ) from None
    if view.format != "B":
        kind = getattr(data, "dtype", view.format)
        raise InvalidFrameError(f"an array must be uint8, not {kind}; scale it to 0..255 first")
    return view


def _fill_from_buffer(message: pb.Frame, frame: Frame) -> None:
    data: Any = frame.data
    view = _view(data)
    shape = view.shape or ()
    # cv2.imencode returns a file's bytes as a flat array, or as one column.
    flat = shape[1:] in ((), (1,))
    if flat and frame.pixel_format is None:
        message.image = view.tobytes()
        return
    if flat and frame.size is None:
        raise InvalidFrameError("raw pixels given as bytes need size=(width, height)")
    if shape[2:] not in ((), (1,), (3,), (4,)):
        raise InvalidFrameError(f"an array is (height, width) or (height, width, 3), not {shape}")
    pixel_format = frame.pixel_format or ("grey" if shape[2:] in ((), (1,)) else "bgr")
    if pixel_format not in _PIXEL_FORMATS:
        raise InvalidFrameError(f"pixel_format is one of {', '.join(_PIXEL_FORMATS)}")
    if shape[2:] == (4,):
        data = data[..., :3]
    raw = message.raw
    raw.format = _PIXEL_FORMATS[pixel_format]
    if frame.size is None:
        raw.width, raw.height = shape[1], shape[0] * 2 // 3 if pixel_format == "nv12" else shape[0]
    else:
        try:
            raw.width, raw.height = frame.size
        except TypeError, ValueError:
            raise InvalidFrameError(f"size is two whole numbers, not {frame.size!r}") from None
    # An array gathers its own strided pixels far quicker than a memoryview does.
    raw.data = data if isinstance(data, bytes) else getattr(data, "tobytes", view.tobytes)()
