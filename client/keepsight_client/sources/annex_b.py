"""H.264 and H.265 packets, in the form that the server can start decoding from."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import av
from av.bitstream import BitStreamFilterContext

_log = logging.getLogger("keepsight_client.sources")

# Players also start at these, though FFmpeg does not always call them keyframes.
_ENTRY_POINTS = {
    "h264": re.compile(rb"\x00\x00\x01[\x21\x41\x61][\x88\xb0-\xbf]"),  # an I picture
    "hevc": re.compile(rb"\x00\x00\x01\x4e\x01\x06"),  # a recovery point
}
# A camera that sends this many packets with no keyframe is taken to use intra refresh.
_PACKETS_PER_REFRESH = 50
# FFmpeg flags either the damaged packet or the one before it, so both are marked as a gap.
_GAP_PACKETS_PER_CORRUPTION = 2


class AccessUnit(NamedTuple):
    data: bytes
    pts: int | None
    keyframe: bool
    gap: bool
    hidden: bool
    """An edit list hides its picture."""


class AnnexBConverter:
    """Converts one stream's packets, and puts the current parameter sets before each keyframe."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        self._codec = stream.codec_context.name
        self._converter = self._new_converter("extract_extradata")
        self._parameter_sets: bytes | None = None

    def is_keyframe(self, packet: av.Packet[Any]) -> bool:
        """Whether decoding can start at this packet, which is given as the file stores it."""
        converted = _convert(self._new_converter("null"), copy_of(packet))
        return packet.is_keyframe or (
            converted is not None and self._has_entry_point(bytes(converted))
        )

    def access_units(self, packets: Iterator[av.Packet[Any]], live: bool) -> Iterator[AccessUnit]:
        """Convert the packets, beginning with the first one at which decoding can start."""
        has_keyframes = started = False
        since_keyframe = gaps_left = 0
        for stored in packets:
            if self._parameter_sets is None:
                self._parameter_sets = self._header_parameter_sets(stored)
            if stored.is_corrupt:
                gaps_left = _GAP_PACKETS_PER_CORRUPTION
            packet = _convert(self._converter, stored)
            if packet is None:
                gaps_left = 1
                continue
            data, own_sets = bytes(packet), _parameter_sets_of(packet)
            self._parameter_sets = own_sets or self._parameter_sets
            keyframe = packet.is_keyframe or self._has_entry_point(data)
            has_keyframes |= keyframe
            since_keyframe += 1
            if not has_keyframes:
                # With intra refresh any packet will do, and the server waits for a whole picture.
                keyframe = bool(own_sets) or (live and since_keyframe > _PACKETS_PER_REFRESH)
                if keyframe and not started:
                    _log.info("the video has no keyframe yet; waiting for its picture to fill in")
            if keyframe:
                started, since_keyframe = True, 0
                data = data if own_sets else self._parameter_sets + data
            if started:
                gap = gaps_left > 0 and not keyframe
                yield AccessUnit(data, packet.pts, keyframe, gap, packet.is_discard)
            gaps_left -= 1

    def _has_entry_point(self, data: bytes) -> bool:
        return _ENTRY_POINTS[self._codec].search(data) is not None

    def _header_parameter_sets(self, packet: av.Packet[Any]) -> bytes:
        """The parameter sets in the stream's header. PyAV converts them only within a packet."""
        converter = self._new_converter("dump_extra=freq=all,extract_extradata")
        converted = _convert(converter, copy_of(packet))
        return _parameter_sets_of(converted) if converted is not None else b""

    def _new_converter(self, more_filters: str) -> BitStreamFilterContext:
        return BitStreamFilterContext(f"{self._codec}_mp4toannexb,{more_filters}", self._stream)


def copy_of(packet: av.Packet[Any]) -> av.Packet[Any]:
    """The same bytes, with no flags or timestamps."""
    copy: av.Packet[Any] = av.Packet(packet.size)
    copy.update(bytes(packet))
    return copy


def _convert(converter: BitStreamFilterContext, packet: av.Packet[Any]) -> av.Packet[Any] | None:
    """None if the packet is too damaged to convert."""
    with suppress(av.FFmpegError):
        return next(iter(converter.filter(packet)), None)
    return None


def _parameter_sets_of(packet: av.Packet[Any]) -> bytes:
    has_any = packet.has_sidedata("new_extradata")
    return bytes(packet.get_sidedata("new_extradata")) if has_any else b""
