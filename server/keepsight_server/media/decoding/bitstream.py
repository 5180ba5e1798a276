"""What the H.264 and H.265 bitstreams have in common: NAL units, and the bits of their headers."""

from dataclasses import dataclass
from typing import Protocol

START_CODE = b"\0\0\1"
MAX_HEADER_BYTES = 4096  # a parameter set with every scaling list is under half of this
MAX_REFERENCES = 16
_SLICE_HEADER_BYTES = 16  # enough for the fields that we read
_MAX_CODE_ZEROS = 32
_MAX_SEI_MESSAGES = 16
_RECOVERY_POINT = 6


class HeaderError(Exception):
    """A header ends early, or holds a value that the standard forbids."""


class BitReader:
    """Reads the fields of a NAL unit's payload."""

    def __init__(self, payload: bytes) -> None:
        self._value = int.from_bytes(payload)
        self._left = 8 * len(payload)

    def bits(self, count: int) -> int:
        self._left -= count
        if self._left < 0:
            raise HeaderError
        field = self._value >> self._left
        self._value ^= field << self._left
        return field

    def unsigned(self, maximum: int = 2**_MAX_CODE_ZEROS) -> int:
        """Reads an Exp-Golomb code."""
        zeros = self._left - self._value.bit_length()
        value = self.bits(2 * zeros + 1) - 1
        if value > maximum:
            raise HeaderError
        return value

    def signed(self) -> int:
        code = self.unsigned()
        return (code + 1) // 2 if code % 2 else -code // 2


@dataclass(frozen=True, slots=True)
class Sequence:
    """What a sequence parameter set (SPS) says of the pictures that use it."""

    coded_size: tuple[int, int]
    size: tuple[int, int]
    """The coded size less the cropped edges."""
    chroma_format: int
    """0 for monochrome, 1 for 4:2:0, 2 for 4:2:2 and 3 for 4:4:4."""
    bit_depth: int
    references: int
    reorder_depth: int


class Syntax(Protocol):
    """Reads one codec's NAL units. The modules `h264` and `h265` fit this."""

    TITLE: str
    HEADER_BYTES: int
    SLICES: frozenset[int]
    PARAMETER_SETS: tuple[int, ...]
    SPS: int
    PPS: int
    SEI: int

    def unit_type(self, unit: bytes) -> int | None: ...
    def read_sps(self, reader: BitReader) -> tuple[int, Sequence]: ...
    def read_pps_id(self, first_slice: bytes) -> int: ...
    def is_intra(self, slices: list[bytes]) -> bool: ...
    def read_recovery_count(self, reader: BitReader) -> int: ...


def payload(unit: bytes, header_bytes: int, limit: int = MAX_HEADER_BYTES) -> bytes:
    """The start of what follows a unit's header, without the bytes that escape start codes."""
    return unit[header_bytes:limit].replace(b"\0\0\3", b"\0\0")


def slice_header(unit: bytes, header_bytes: int) -> BitReader:
    return BitReader(payload(unit, header_bytes, _SLICE_HEADER_BYTES))


def find_recovery_point(sei: bytes) -> BitReader | None:
    """The recovery point among an SEI payload's messages, if it has one."""
    for _ in range(_MAX_SEI_MESSAGES):
        kind, sei = _sei_number(sei)
        size, sei = _sei_number(sei)
        if not sei:
            break
        if kind == _RECOVERY_POINT:
            return BitReader(sei[:size])
        sei = sei[size:]
    return None


def _sei_number(data: bytes) -> tuple[int, bytes]:
    rest = data.lstrip(b"\xff")
    return 255 * (len(data) - len(rest)) + int.from_bytes(rest[:1]), rest[1:]


def read_cropped_size(
    reader: BitReader, coded_size: tuple[int, int], chroma_format: int, fields: int = 1
) -> tuple[int, int]:
    if not reader.bits(1):
        return coded_size
    left, right, top, bottom = (reader.unsigned() for _ in range(4))
    width = coded_size[0] - (left + right) * (2 if chroma_format in (1, 2) else 1)
    height = coded_size[1] - (top + bottom) * (2 if chroma_format == 1 else 1) * fields
    # FFmpeg ignores a crop that leaves nothing.
    return (width, height) if width > 0 and height > 0 else coded_size
