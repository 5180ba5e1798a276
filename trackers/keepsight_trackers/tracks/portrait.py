"""A small picture of a target's first view, from which any version can learn it again.

Stores keep these bytes across upgrades, so the layout must not change: a tag, the size of the
pictured region and of the box in its middle as four little-endian doubles, and then a JPEG.
"""

import struct

import simplejpeg

from keepsight_trackers.box import Box
from keepsight_trackers.errors import SnapshotError
from keepsight_trackers.frame import MAX_SIDE, Frame

_TAG = b"KSP1"
_HEADER = struct.Struct("<4s4d")
_MARGIN = 2.0
"""Sides of the box that are added to its width and to its height."""
_BOX_SIDE, _LONGEST_SIDE = 48, 256
_WIDEST = 16 * MAX_SIDE
_QUALITY = 85


def take_portrait(frame: Frame, box: Box) -> bytes:
    width, height = (round(side + _MARGIN * box.side) for side in box[2:])
    zoom = min(_BOX_SIDE / box.side, _LONGEST_SIDE / max(width, height), 1)
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    patch = frame.patch(Box.around(box.centre, width, height), size)
    header = _HEADER.pack(_TAG, width, height, box.width, box.height)
    return header + bytes(simplejpeg.encode_jpeg(patch, _QUALITY, "BGR", "420"))


def open_portrait(data: bytes) -> tuple[Frame, Box]:
    if len(data) <= _HEADER.size or not data.startswith(_TAG):
        raise SnapshotError("the data is not a portrait")
    _, width, height, box_width, box_height = _HEADER.unpack_from(data)
    jpeg = data[_HEADER.size :]
    try:
        rows, columns, *_ = simplejpeg.decode_jpeg_header(jpeg)
        sides = (box_width, width), (box_height, height)
        if max(rows, columns) > _LONGEST_SIDE or not all(
            0 < a < b and 1 <= b < _WIDEST for a, b in sides
        ):
            raise ValueError("its sizes are impossible")
        pixels = simplejpeg.decode_jpeg(jpeg, "BGR")
    except (ValueError, KeyError) as error:
        raise SnapshotError("the portrait is damaged") from error
    frame = Frame.from_array(pixels, size=(round(width), round(height)))
    return frame, Box.around(frame.bounds.centre, box_width, box_height)
