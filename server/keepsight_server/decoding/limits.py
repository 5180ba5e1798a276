"""The sizes that a frame may have, checked before any pixels are allocated."""

from .errors import DecodeError, DecodeReason

MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4608  # 8K, upright or on its side, with room for a codec's padding


def check_not_empty(data: bytes | memoryview) -> None:
    if not data:
        raise DecodeError(DecodeReason.EMPTY, "the frame has no bytes")


def check_size(width: int, height: int) -> None:
    if width <= 0 or height <= 0:
        raise DecodeError(DecodeReason.CORRUPT, f"a picture of {width}x{height} has no pixels")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise too_large(f"{width}x{height}")


def too_large(size: str) -> DecodeError:
    return DecodeError(
        DecodeReason.TOO_LARGE,
        f"the picture is {size}; the limit is {MAX_SIDE} pixels a side and {MAX_PIXELS:,} in all",
    )
