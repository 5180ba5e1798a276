"""Still images: JPEG on the fast path, and the rest mostly through Pillow."""

import io
import itertools
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import av
import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from keepsight_trackers import Frame

from . import exif, jpeg
from .errors import DecodeError, DecodeReason
from .ffmpeg import padded_packet
from .limits import MAX_PIXELS, MAX_PNG_CHUNKS, check_count, check_not_empty, check_size, too_large

_READERS: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89P": PngImageFile,
    b"RI": WebPImageFile,
    b"BM": BmpImageFile,
}
_LIBRARY_ERRORS = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    LookupError,
    struct.error,
    av.FFmpegError,
    cv2.error,
)
_FIRST_SIDEWAYS_ORIENTATION = 5
_PNG_SIGNATURE_BYTES = 8
_PNG_CHUNK_OVERHEAD_BYTES = 12
_NEEDED_PNG_CHUNKS = {b"IHDR", b"PLTE", b"eXIf", b"IDAT", b"IEND"}


class ImageDecoder:
    """Decodes JPEG, PNG, WebP and BMP.

    The pixel buffer belongs to the calling thread, so memory does not grow with sessions, and a
    frame is valid only until that thread decodes another.
    """

    def measure(self, data: bytes) -> tuple[int, int]:
        """The width and height as a viewer shows them, from the header alone."""
        with _as_decode_error():
            if data.startswith(jpeg.START):
                width, height, orientation, _ = jpeg.read_header(data)
            else:
                image = _open(data)
                (width, height), orientation = image.size, _orientation(image)
        return (height, width) if orientation >= _FIRST_SIDEWAYS_ORIENTATION else (width, height)

    def decode(self, data: bytes, reduction: int = 1) -> Frame:
        """Decodes a JPEG as small as 1/`reduction` (1, 2, 4 or 8), and other images in full."""
        with _as_decode_error():
            if data.startswith(jpeg.START):
                header = jpeg.read_header(data)
                pixels, size = jpeg.decode(data, header, reduction), (header.width, header.height)
                return Frame.from_array(pixels, size=size, orientation=header.orientation)
            image = _open(data)
            orientation = _orientation(image)  # first, since decoding finds tags behind the pixels
            return Frame.from_array(_pixels(image, data), rgb=True, orientation=orientation)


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
    check_not_empty(data)
    reader = _READERS.get(data[:2])
    if reader is None:
        raise DecodeError(DecodeReason.UNSUPPORTED, "the frame is not a JPEG, PNG, WebP or BMP")
    image = reader(io.BytesIO(_bare_png(data) if reader is PngImageFile else data))
    check_size(*image.size)
    return image


def _bare_png(data: bytes) -> bytes:
    """Leaves out the text and colour profiles, which Pillow would inflate a thousandfold."""
    view, start = memoryview(data), _PNG_SIGNATURE_BYTES
    kept = [view[:start]]
    for count in itertools.count(1):
        check_count(count, MAX_PNG_CHUNKS, "PNG", "chunks")
        end = start + int.from_bytes(data[start : start + 4]) + _PNG_CHUNK_OVERHEAD_BYTES
        kind = data[start + 4 : start + 8]
        if kind in _NEEDED_PNG_CHUNKS:
            kept.append(view[start:end])
        if kind == b"IEND" or end >= len(data):
            break
        start = end
    return b"".join(kept)


def _orientation(image: Image.Image) -> int:
    return exif.read_orientation(image.info.get("exif", b""))


def _pixels(image: ImageFile.ImageFile, data: bytes) -> NDArray[np.uint8]:
    """Returns RGB or grey pixels. Transparency is dropped."""
    if isinstance(image, WebPImageFile):
        return _decode_webp(data)
    if any(tile.codec_name == "bmp_rle" for tile in image.tile):
        return _decode_run_length_bmp(data)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip instead of scaling
        return np.asarray(np.asarray(image) >> 8, np.uint8)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _decode_webp(data: bytes) -> NDArray[np.uint8]:
    """Pillow takes ten times as long, and holds the GIL meanwhile."""
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise ValueError("the WebP's pixels cannot be decoded")
    return np.asarray(pixels, np.uint8)


def _decode_run_length_bmp(data: bytes) -> NDArray[np.uint8]:
    """Pillow does this in Python, a pixel at a time, which would stall every thread."""
    context = av.CodecContext.create("bmp", "r")
    assert isinstance(context, av.VideoCodecContext)
    context.options = {"max_pixels": str(MAX_PIXELS)}
    (picture,) = context.decode(padded_packet(data))
    return np.asarray(picture.to_ndarray(format="rgb24"), np.uint8)
