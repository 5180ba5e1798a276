"""Finds the first picture that a player shows of a file, and which way up it shows it."""

import itertools
import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import av
from av.sidedata.sidedata import Type as SideData

from keepsight_client.sources.annex_b import copy_of

# The search gives up after this many packets, since they are all kept in memory.
_MAX_PACKETS = 600


class Orientation(NamedTuple):
    """A player mirrors the stored picture left to right, if at all, and then turns it."""

    mirrored: bool = False
    degrees_clockwise: int = 0


class FirstPicture(NamedTuple):
    packets: list[av.Packet[Any]]
    """The packets that were read to find it."""
    position: int | None
    """Which of them holds it. None if none gave a picture."""
    orientation: Orientation


def find_first_picture(
    decoder: av.VideoCodecContext, packets: Iterator[av.Packet[Any]]
) -> FirstPicture:
    read: list[av.Packet[Any]] = []
    pictures: list[av.VideoFrame] = []
    for packet in itertools.chain(itertools.islice(packets, _MAX_PACKETS), [None]):
        numbered = None
        if packet is not None:
            # A copy, since the decoder drops the picture of a packet that an edit list hides.
            numbered = copy_of(packet)
            numbered.pts = len(read)
            read.append(packet)
        with suppress(av.FFmpegError):
            pictures = decoder.decode(numbered)
        if pictures:
            break
    decoder.flush_buffers()
    if not pictures:
        return FirstPicture(read, None, Orientation())
    return FirstPicture(read, pictures[0].pts, _orientation(pictures[0]))


def _orientation(picture: av.VideoFrame) -> Orientation:
    matrix = picture.side_data.get(SideData.DISPLAYMATRIX)
    if matrix is None:
        return Orientation()
    # The stored picture's x axis is shown along (a, b), and its y axis along (c, d).
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    mirrored = a * d < b * c
    angle = math.atan2(-b, -a) if mirrored else math.atan2(b, a)
    return Orientation(mirrored, round(math.degrees(angle) / 90) % 4 * 90)
