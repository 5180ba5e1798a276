"""Reads a video packet's headers, without decoding it.

FFmpeg's own parser keeps half a packet between calls, and aborts the process on some valid
input. It also says nothing of the memory that a stream will take.
"""

import re
from contextlib import suppress
from typing import NamedTuple

from . import h264, h265
from .bitstream import (
    MAX_HEADER_BYTES,
    START_CODE,
    BitReader,
    HeaderError,
    Sequence,
    Syntax,
    find_recovery_point,
    payload,
)
from .errors import DecodeError, DecodeReason
from .limits import (
    MAX_HEADER_UNITS,
    MAX_PACKET_UNITS,
    check_count,
    check_not_empty,
    check_size,
)

SYNTAXES: dict[str, Syntax] = {"h264": h264, "h265": h265}

_FIRST_START_CODE = re.compile(rb"\x00{2,}\x01")
_FIELDS_PER_PICTURE = 2
_FIRST_IN_PICTURE = b"\x80"  # a picture's first slice has its first bit set
_MAX_PPS_ID = 255


class AccessUnit(NamedTuple):
    """The NAL units of one packet."""

    units: list[bytes]
    """Every unit, without its start code."""
    parameter_sets: list[bytes]
    has_picture: bool
    recovery_count: int | None
    """How many pictures on the stream is whole if decoding starts here. None if it does not say."""


class PacketReader:
    """Reads one stream's packets, and remembers its parameter sets."""

    def __init__(self, syntax: Syntax) -> None:
        self.sequence: Sequence | None = None
        """The format of the newest picture that had its parameter sets."""
        self._syntax = syntax
        self._parameter_sets: dict[tuple[int, int], bytes] = {}  # by type and id
        self._sequences: dict[int, Sequence] = {}  # by SPS id
        self._sps_ids: dict[int, int] = {}  # by PPS id

    @property
    def parameter_sets(self) -> list[bytes]:
        """The newest set of each type and id, in an order that a decoder accepts."""
        return [unit for _, unit in sorted(self._parameter_sets.items())]

    def copy(self) -> PacketReader:
        twin = PacketReader(self._syntax)
        twin.sequence = self.sequence
        twin._parameter_sets = dict(self._parameter_sets)
        twin._sequences, twin._sps_ids = dict(self._sequences), dict(self._sps_ids)
        return twin

    def read(self, data: bytes) -> AccessUnit:
        units = _split(data)
        slices, parameter_sets, messages = self._sort(units)
        for unit in parameter_sets:
            with suppress(HeaderError):  # a malformed set matters only if a picture uses it
                self._remember(unit)
        if self.sequence is None:
            self._check_codec(units)
        recovery_count = None
        if picture := self._first_picture(slices):
            with suppress(HeaderError):  # the decoder will report the damage
                recovery_count = self._recovery_count(picture, messages)
                self._activate(self._syntax.read_pps_id(picture[0]), recovery_count is not None)
        return AccessUnit(units, parameter_sets, bool(slices), recovery_count)

    def _sort(self, units: list[bytes]) -> tuple[list[bytes], list[bytes], list[bytes]]:
        """The slices, the parameter sets and the SEI units."""
        syntax = self._syntax
        slices, parameter_sets, messages = [], [], []
        for unit in units:
            kind = syntax.unit_type(unit)
            if kind in syntax.SLICES:
                slices.append(unit)
            elif kind in syntax.PARAMETER_SETS:
                parameter_sets.append(unit)
            elif kind == syntax.SEI:
                messages.append(unit)
        check_count(len(parameter_sets), MAX_HEADER_UNITS, "packet", "parameter sets")
        return slices, parameter_sets, messages[:MAX_HEADER_UNITS]

    def _remember(self, unit: bytes) -> None:
        syntax = self._syntax
        kind = syntax.unit_type(unit)
        assert kind is not None
        reader = BitReader(payload(unit, syntax.HEADER_BYTES))
        if kind == syntax.SPS:
            number, sequence = syntax.read_sps(reader)
            self._sequences[number] = sequence
        elif kind == syntax.PPS:
            number = reader.unsigned(_MAX_PPS_ID)
            self._sps_ids[number] = reader.unsigned()
        else:
            number = reader.bits(4)  # the id of a video parameter set
        self._parameter_sets[kind, number] = unit[:MAX_HEADER_BYTES]

    def _check_codec(self, units: list[bytes]) -> None:
        if self._sequences:
            return
        for other in SYNTAXES.values():
            kinds = {other.unit_type(unit) for unit in units}
            if other is not self._syntax and kinds.issuperset(other.PARAMETER_SETS):
                problem = f"the packet is {other.TITLE}, which is not the session's codec"
                raise DecodeError(DecodeReason.CORRUPT, problem)

    def _first_picture(self, slices: list[bytes]) -> list[bytes]:
        """The slices of the packet's picture or first field. Empty if the first one was lost."""
        at = self._syntax.HEADER_BYTES
        starts = [i for i, unit in enumerate(slices) if unit[at : at + 1] >= _FIRST_IN_PICTURE]
        if len(starts) > _FIELDS_PER_PICTURE:
            problem = f"the packet holds {len(starts)} pictures; send one access unit at a time"
            raise DecodeError(DecodeReason.CORRUPT, problem)
        if len(starts) == _FIELDS_PER_PICTURE:
            return slices[starts[0] : starts[1]]
        return slices[starts[0] :] if starts else []

    def _recovery_count(self, picture: list[bytes], messages: list[bytes]) -> int | None:
        if self._syntax.is_intra(picture):
            return 0
        for unit in messages:
            if message := find_recovery_point(payload(unit, self._syntax.HEADER_BYTES)):
                return self._syntax.read_recovery_count(message)
        return None

    def _activate(self, pps_id: int, keyframe: bool) -> None:
        if sequence := self._sequences.get(self._sps_ids.get(pps_id, -1)):
            check_size(*sequence.size)
            check_size(*sequence.coded_size)
            self.sequence = sequence
        elif keyframe:
            raise DecodeError(
                DecodeReason.CORRUPT,
                "the keyframe has no readable parameter sets (SPS and PPS); "
                "send them with it, and check the session's codec",
            )


def _split(data: bytes) -> list[bytes]:
    check_not_empty(data)
    if not _FIRST_START_CODE.match(data):
        raise DecodeError(
            DecodeReason.CORRUPT,
            "the packet does not begin with an Annex B start code; "
            "packets from an MP4 file need the mp4toannexb filter",
        )
    units = data.split(START_CODE, MAX_PACKET_UNITS + 1)[1:]
    check_count(len(units), MAX_PACKET_UNITS, "packet", "NAL units")
    # Zeros may follow any unit, and the first byte of a four-byte start code is one.
    return [unit.rstrip(b"\0") for unit in units]
