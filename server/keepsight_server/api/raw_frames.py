"""Leaves a raw frame's megabytes in their message, which protobuf would copy twice."""

import re

from keepsight.v1 import tracking_pb2 as pb

from ..media.frames import Incoming

_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
_NUMBERS = rb"(?:[\x08\x10\x18]%b){0,3}" % _VARINT  # fields 1 to 3
# TrackRequest.frame, Frame.raw and RawImage.data, in the field order that encoders write.
_HEAD = re.compile(
    rb"\x12(%b)(?P<frame>%b)\x2a(%b)(?P<raw>%b)\x22(%b)"
    % (_VARINT, _NUMBERS, _VARINT, _NUMBERS, _VARINT)
)
_LENGTH_GROUPS = (1, 3, 5)


def raw_frame_in(request: bytes, arrived: float) -> Incoming | None:
    """Returns None unless the serialized TrackRequest is a raw frame that ends with its pixels."""
    head = _HEAD.match(request)
    if not head or any(head.end(n) + _number(head[n]) != len(request) for n in _LENGTH_GROUPS):
        return None
    message = pb.Frame.FromString(head["frame"])
    message.raw.CopyFrom(pb.RawImage.FromString(head["raw"]))
    frame = Incoming.of(message, arrived)
    frame.data, frame.pixels_start = request, head.end()
    return frame


def _number(varint: bytes) -> int:
    return sum((byte & 0x7F) << (7 * place) for place, byte in enumerate(varint))
