"""JPEG, as cameras write it: with stray padding, and often with no end marker."""

import io
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL.JpegImagePlugin import JpegImageFile

from . import exif
from .errors import DecodeError, DecodeReason
from .limits import MAX_JPEG_SCANS, MAX_JPEG_SEGMENTS, check_count, check_size

START = b"\xff\xd8"
END = b"\xff\xd9"
_SCAN, _EXIF_SEGMENT = 0xDA, 0xE1
_SEGMENT_HEADER_BYTES = 4  # the marker and the length
_FRAME_HEADERS = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE, _FIRST_ARITHMETIC = 0xC2, 0xC9
_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}  # not the JFIF and Adobe segments, which set colours
# A marker that ends the picture or has a length. The others lie within a scan's data.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_FAST_COLORSPACES = {"Gray": "GRAY", "YCbCr": "BGR", "RGB": "BGR"}
# What libjpeg says of sloppy camera firmware. No pixel is missing in these cases.
_HARMLESS_WARNING = re.compile("extraneous bytes|unknown JFIF|Invalid SOS|Unknown Adobe")
# The fast transform saves a fifth of the time. Its error is below that of compression at cameras'
# quality settings, but not in a nearly lossless file, where it can overflow at hard edges.
_FAST_DCT_BELOW_BITS_PER_PIXEL = 2.5
_FILLER_GREY = 128  # libjpeg paints the blocks that it has no data for in this grey
_OWN_TRAILING_ZEROS = 2  # as many as the standard Huffman tables can end a picture with
# Data that a whole picture ignores and one cut short shows, wherever its restart markers fall.
_SURPLUS_DATA = b"".join(b"\xb5\x6c" * 16 + bytes([0xFF, 0xD0 + n]) for n in range(8))

Pixels = NDArray[np.uint8]

_per_thread = threading.local()


class JpegHeader(NamedTuple):
    width: int
    height: int
    orientation: int
    progressive: bool


def read_header(data: bytes) -> JpegHeader:
    """Walks the segments, and refuses a file that would take too long to decode."""
    width = height = components = scans = 0
    orientation, progressive = None, False
    for marker, start, end in _segments(data):
        if marker in _FRAME_HEADERS and not components:
            if marker >= _FIRST_ARITHMETIC:  # a few bytes of it can take seconds
                problem = "the JPEG is arithmetic-coded; save it with Huffman coding, the default"
                raise DecodeError(DecodeReason.UNSUPPORTED, problem)
            height = int.from_bytes(data[start + 1 : start + 3])
            width = int.from_bytes(data[start + 3 : start + 5])
            components, progressive = data[start + 5], marker == _PROGRESSIVE
        elif marker == _EXIF_SEGMENT and not orientation and data.startswith(b"Exif\0", start):
            orientation = exif.read_orientation(data[start + len(exif.PREFIX) : end])
        elif marker == _SCAN:
            scans += 1
            check_count(scans, MAX_JPEG_SCANS, "JPEG", "scans")
            if scans == 1 and not progressive and data[start] >= components:
                break  # libjpeg reads no second scan, so the pixels' data need not be searched
    if not scans:
        raise ValueError("the JPEG ends within its header")
    check_size(width, height)
    return JpegHeader(width, height, orientation or exif.UPRIGHT, progressive)


def decode(data: bytes, header: JpegHeader, reduction: int) -> Pixels:
    """Returns BGR or grey pixels, as small as 1/`reduction`."""
    colorspace = _fast_colorspace(data)
    if colorspace is None:
        data = _with_bare_header(data)
        colorspace = _fast_colorspace(data)
    whole = data if data.endswith(END) else _with_end_marker(data)
    if colorspace is None:
        return _unless_cut_short(_decode_with_pillow(whole), whole, _decode_with_pillow)

    # A reduced picture's last row and column stand for whole blocks, so where they are mostly
    # padding it would come out stretched, and boxes would shift as the reduction changes.
    while max(-header.width % reduction, -header.height % reduction) > 1:
        reduction //= 2
    width, height = -(-header.width // reduction), -(-header.height // reduction)
    bits_per_pixel = 8 * len(whole) / (header.width * header.height)

    def decode_fast(jpeg: bytes, strict: bool = False) -> Pixels:
        pixels: Pixels = simplejpeg.decode_jpeg(
            jpeg,
            colorspace,
            fastupsample=True,  # trackers read colour far more coarsely than this smooths it
            fastdct=bits_per_pixel < _FAST_DCT_BELOW_BITS_PER_PIXEL,
            min_width=width,
            min_height=height,
            buffer=_buffer(width * height * 3),
            strict=strict,
        )
        return pixels[..., 0] if pixels.shape[2] == 1 else pixels

    try:
        return decode_fast(whole, strict=True)
    except ValueError as error:
        if _HARMLESS_WARNING.search(str(error)):
            # libjpeg reports only its first warning, so this one may hide that data ran out.
            pixels = decode_fast(whole)
            suspect = header.progressive or (pixels[-1, -1] == _FILLER_GREY).all()
            return _unless_cut_short(pixels, whole, decode_fast) if suspect else pixels
        if whole is not data:
            with suppress(ValueError):  # the zeros taken for padding may have been data
                return decode_fast(data + END, strict=True)
        raise


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each segment's marker, and where its content starts and ends, up to the end marker."""
    end = count = 0
    while (match := _MARKER.search(data, end)) and match[0] != END:
        count += 1
        check_count(count, MAX_JPEG_SEGMENTS, "JPEG", "segments")
        start = match.end() + 2
        end = match.end() + max(int.from_bytes(data[match.end() : start]), 2)
        yield match[0][1], start, end


def _fast_colorspace(jpeg: bytes) -> str | None:
    """None for CMYK, a rare chroma layout or a sloppy header."""
    try:
        return _FAST_COLORSPACES[simplejpeg.decode_jpeg_header(jpeg)[2]]
    except ValueError, KeyError:
        return None


def _with_bare_header(data: bytes) -> bytes:
    """Leaves out stray bytes, and metadata, which Pillow would load whatever it costs."""
    parts = [START]
    for marker, start, end in _segments(data):
        if marker == _SCAN:
            parts.append(data[start - _SEGMENT_HEADER_BYTES :])
            break
        if marker not in _METADATA:
            parts.append(data[start - _SEGMENT_HEADER_BYTES : end])
    return b"".join(parts)


def _with_end_marker(data: bytes) -> bytes:
    """Takes off zero padding, which would decode as pixels if the file was cut short."""
    unpadded = data.rstrip(b"\0")
    if unpadded.endswith(END):
        return unpadded
    return data[: len(unpadded) + _OWN_TRAILING_ZEROS] + END


def _unless_cut_short(pixels: Pixels, jpeg: bytes, decoder: Callable[[bytes], Pixels]) -> Pixels:
    """Decodes once more with data added, which changes the picture only if data ran out."""
    pixels = pixels.copy()  # the decoder may reuse its buffer
    if not np.array_equal(pixels, decoder(jpeg[: -len(END)] + _SURPLUS_DATA + END)):
        raise ValueError("the JPEG ends before its last row")
    return pixels


def _decode_with_pillow(jpeg: bytes) -> Pixels:
    image = JpegImageFile(io.BytesIO(jpeg))
    check_size(*image.size)  # Pillow goes by the last frame header, and libjpeg by the first
    return np.asarray(image.convert("RGB"))[..., ::-1]


def _buffer(size: int) -> Pixels:
    buffer: Pixels | None = getattr(_per_thread, "buffer", None)
    if buffer is None or len(buffer) < size:
        buffer = _per_thread.buffer = np.empty(size, np.uint8)
    return buffer
