"""Takes a raw frame's pixels out of its message with one copy.

Protocol Buffers copies a bytes field as it parses, and again when the field is read. So this finds
where the pixels lie, by the lengths in the wire format, and leaves all else to the real parser.
"""

from google.protobuf.message import DecodeError

from keepsight.v1 import tracking_pb2 as pb

_MIN_BYTES = 1 << 18  # below this, a copy costs less than the search
_MAX_FIELDS = 16
_MAX_VARINT_BYTES = 10
_VARINT, _LENGTH_DELIMITED = 0, 2


class _Unusual(Exception):
    """The message is not laid out as encoders write a raw frame."""


def split_raw_frame(data: bytes) -> tuple[pb.Frame, bytes] | None:
    """The frame without its pixels, and the pixels. None leaves the message to be parsed whole."""
    if len(data) < _MIN_BYTES:
        return None
    try:
        frame, beside_frame = _split(memoryview(data), pb.TrackRequest.FRAME_FIELD_NUMBER)
        raw, beside_raw = _split(frame, pb.Frame.RAW_FIELD_NUMBER)
        pixels, beside_pixels = _split(raw, pb.RawImage.DATA_FIELD_NUMBER)
        message = pb.Frame.FromString(beside_raw)
        if beside_frame or message.HasField("payload"):
            return None
        message.raw.CopyFrom(pb.RawImage.FromString(beside_pixels))
    except (_Unusual, DecodeError):
        return None
    return message, bytes(pixels)


def _split(message: memoryview, number: int) -> tuple[memoryview, bytes]:
    """The content of the one field of that number, and the message without that field."""
    found, start = [], 0
    for _ in range(_MAX_FIELDS):
        tag, after_tag = _read_varint(message, start)
        value, end = _read_varint(message, after_tag)
        field_number, wire_type = divmod(tag, 8)
        if wire_type == _LENGTH_DELIMITED:
            content, end = message[end : end + value], end + value
            if field_number == number:
                found.append((content, start, end))
        elif wire_type != _VARINT:
            break
        if end >= len(message):
            if end > len(message) or len(found) != 1:
                break
            content, start, end = found[0]
            return content, b"".join((message[:start], message[end:]))
        start = end
    raise _Unusual


def _read_varint(data: memoryview, start: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[start : start + _MAX_VARINT_BYTES]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise _Unusual
