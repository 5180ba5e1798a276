"""Still images: JPEG on the fast path, and the rest through Pillow."""

import io
import re
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from keepsight_trackers import Frame

from .errors import DecodeError, DecodeReason
from .limits import check_not_empty, check_size, too_large

_JPEG_START = b"\xff\xd8"
_JPEG_SCAN = b"\xff\xda"
_JPEG_END = b"\xff\xd9"
_READERS: dict[bytes, type[ImageFile.ImageFile]] = {
    _JPEG_START: JpegImageFile,
    b"\x89P": PngImageFile,
    b"RI": WebPImageFile,
    b"BM": BmpImageFile,
}
_LIBRARY_ERRORS = (OSError, ValueError, SyntaxError, EOFError, LookupError, struct.error)
_EXIF_WITHIN_BYTES = 1 << 16
# What libjpeg says of sloppy camera firmware. No pixel is missing in these cases.
_HARMLESS_WARNING = re.compile("extraneous bytes|unknown JFIF|Invalid SOS|Unknown Adobe")
# The fast transform saves a fifth of the time. Its error is below that of compression at cameras'
# quality settings, but not in a nearly lossless file, where it can overflow at hard edges.
_FAST_DCT_BELOW_BITS_PER_PIXEL = 2.5
_FILLER = 128  # libjpeg paints the blocks that it has no data for in this grey

_per_thread = threading.local()


class _Header(NamedTuple):
    width: int
    height: int
    orientation: int
    fast_colorspace: str | None  # None when the image needs Pillow


class ImageDecoder:
    """Decodes JPEG, PNG, WebP and BMP.

    The pixel buffer belongs to the calling thread, so memory does not grow with sessions, and a
    frame is valid only until that thread decodes another.
    """

    def measure(self, data: bytes) -> tuple[int, int]:
        """The width and height as a viewer shows them, from the header alone."""
        with _as_decode_error():
            width, height, orientation, _ = _read_header(data)
        return (height, width) if orientation >= 5 else (width, height)

    def decode(self, data: bytes, reduction: int = 1) -> Frame:
        """Decodes a JPEG as small as 1/`reduction` (1, 2, 4 or 8), and other images in full."""
        with _as_decode_error():
            header = _read_header(data)
            if header.fast_colorspace:
                pixels, rgb = _decode_jpeg(data, header, reduction), False
            else:
                pixels, rgb = _decode_with_pillow(data), True
        size = (header.width, header.height)
        return Frame.from_array(pixels, rgb=rgb, size=size, orientation=header.orientation)


@contextmanager
def _as_decode_error() -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:  # the WebP reader stops ahead of our own limit
        raise too_large("far too large") from error
    except _LIBRARY_ERRORS as error:
        message = f"the image is damaged or cut short: {error}"
        raise DecodeError(DecodeReason.CORRUPT, message) from error


def _open(data: bytes) -> ImageFile.ImageFile:
    """Reads the header. `Image.open` would also warn of large images, ahead of our own limit."""
    reader = _READERS.get(data[:2])
    if reader is None:
        raise DecodeError(DecodeReason.UNSUPPORTED, "the frame is not a JPEG, PNG, WebP or BMP")
    return reader(io.BytesIO(data))


def _read_header(data: bytes) -> _Header:
    check_not_empty(data)
    header = _read_plain_jpeg_header(data)
    if header is None:
        image = _open(data)
        header = _Header(*image.size, _orientation(image), None)
    check_size(header.width, header.height)
    return header


def _read_plain_jpeg_header(data: bytes) -> _Header | None:
    if not data.startswith(_JPEG_START):
        return None
    try:
        height, width, colorspace, _ = simplejpeg.decode_jpeg_header(data)
    except (ValueError, KeyError):  # Pillow reads sloppy headers and rare chroma layouts
        return None
    has_exif = data.find(b"Exif\0", 0, _EXIF_WITHIN_BYTES) >= 0
    orientation = _orientation(_open(data)) if has_exif else 1
    wanted = {"Gray": "GRAY", "YCbCr": "BGR", "RGB": "BGR"}.get(colorspace)
    return _Header(width, height, orientation, wanted)


def _orientation(image: Image.Image) -> int:
    # Not `getexif`, which decodes a whole PNG to look for a tag behind its pixels.
    exif = Image.Exif()
    with suppress(*_LIBRARY_ERRORS):  # viewers ignore unreadable EXIF too
        exif.load(image.info.get("exif", b""))
        code = exif.get(ExifTags.Base.Orientation)
        if isinstance(code, int) and 1 <= code <= 8:
            return code
    return 1


def _decode_jpeg(data: bytes, header: _Header, reduction: int) -> NDArray[np.uint8]:
    # A reduced picture's last row and column stand for whole blocks, so where they are mostly
    # padding it would come out stretched, and boxes would shift as the reduction changes.
    while max(-header.width % reduction, -header.height % reduction) > 1:
        reduction //= 2
    width, height = -(-header.width // reduction), -(-header.height // reduction)

    def decode(jpeg: bytes, strict: bool) -> NDArray[np.uint8]:
        pixels: NDArray[np.uint8] = simplejpeg.decode_jpeg(
            jpeg,
            header.fast_colorspace,
            fastupsample=True,  # trackers read colour far more coarsely than this smooths it
            fastdct=len(data) * 8 < _FAST_DCT_BELOW_BITS_PER_PIXEL * header.width * header.height,
            min_width=width,
            min_height=height,
            buffer=_buffer(width * height * 3),
            strict=strict,
        )
        return pixels[..., 0] if pixels.shape[2] == 1 else pixels

    try:
        return decode(data, strict=True)
    except ValueError as error:
        if _HARMLESS_WARNING.search(str(error)):
            return _unless_cut_short(data, decode(data, strict=False))
        # Some cameras leave out only the end marker. Anything else fails again.
        return decode(data + _JPEG_END, strict=True)


def _buffer(size: int) -> NDArray[np.uint8]:
    buffer: NDArray[np.uint8] | None = getattr(_per_thread, "buffer", None)
    if buffer is None or len(buffer) < size:
        buffer = _per_thread.buffer = np.empty(size, np.uint8)
    return buffer


def _unless_cut_short(jpeg: bytes, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """libjpeg reports only its first warning, so a harmless one can hide that data ran out."""
    has_end = jpeg.rfind(_JPEG_END) > jpeg.rfind(_JPEG_SCAN)
    if not has_end or (pixels[-1, -8:] == _FILLER).all():
        raise ValueError("the JPEG ends before its last row")
    return pixels


def _decode_with_pillow(data: bytes) -> NDArray[np.uint8]:
    """Returns RGB or grey pixels. Transparency is dropped."""
    image = _open(data)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip instead of scaling
        return np.asarray(np.asarray(image) >> 8, np.uint8)
    image.info.pop("transparency", None)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return _unless_cut_short(data, pixels) if image.format == "JPEG" else pixels
