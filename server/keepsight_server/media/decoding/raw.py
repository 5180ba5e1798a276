"""Uncompressed frames, viewed in place."""

import numpy as np

from keepsight_trackers import Frame

from .errors import DecodeError, DecodeReason
from .limits import check_not_empty, check_size

_BYTES_PER_PIXEL = {"bgr": 3, "rgb": 3, "grey": 1, "nv12": 1}


def check_raw(data: bytes, pixel_format: str, width: int, height: int) -> None:
    """Raises DecodeError unless `data` is one tightly packed picture of that format and size."""
    check_not_empty(data)
    if pixel_format not in _BYTES_PER_PIXEL:
        raise DecodeError(
            DecodeReason.UNSUPPORTED,
            f"unknown pixel format {pixel_format!r}; use one of {', '.join(_BYTES_PER_PIXEL)}",
        )
    check_size(width, height)
    expected = width * height * _BYTES_PER_PIXEL[pixel_format]
    if pixel_format == "nv12":
        expected += 2 * _half(width) * _half(height)
    if len(data) != expected:
        raise DecodeError(
            DecodeReason.CORRUPT,
            f"a {width}x{height} {pixel_format} frame has {expected:,} bytes, not {len(data):,}; "
            "check the size and the format, and leave no padding after rows",
        )


def decode_raw(data: bytes, pixel_format: str, width: int, height: int) -> Frame:
    """Wraps `data` without copying it. NV12 is read as limited-range BT.601."""
    check_raw(data, pixel_format, width, height)
    pixels = np.frombuffer(data, np.uint8)
    if pixel_format == "nv12":
        luma = pixels[: width * height].reshape(height, width)
        chroma = pixels[width * height :].reshape(_half(height), _half(width), 2)
        return Frame.from_yuv(luma, (chroma,))
    if pixel_format == "grey":
        return Frame.from_array(pixels.reshape(height, width))
    return Frame.from_array(pixels.reshape(height, width, 3), rgb=pixel_format == "rgb")


def _half(length: int) -> int:
    return (length + 1) // 2
