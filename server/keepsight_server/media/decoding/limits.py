"""The limits on a frame, checked before any pixels are allocated."""

from .errors import DecodeError, DecodeReason

MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4608  # 8K, upright or on its side, with room for a codec's padding

# A small file can ask for much work in many small parts. Each limit is above what encoders write.
MAX_JPEG_SCANS = 32  # each is a pass over the picture; a progressive JPEG has about 10
MAX_JPEG_SEGMENTS = 1024
MAX_PNG_CHUNKS = 16_384  # the largest message, in chunks of 4 KiB
MAX_PACKET_UNITS = 8192
MAX_HEADER_UNITS = 64


def check_not_empty(data: bytes) -> None:
    if not data:
        raise DecodeError(DecodeReason.EMPTY, "the frame has no bytes")


def check_size(width: int, height: int) -> None:
    if width <= 0 or height <= 0:
        raise DecodeError(DecodeReason.CORRUPT, f"a picture of {width}x{height} has no pixels")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise too_large(f"{width}x{height}")


def check_count(count: int, limit: int, whole: str, parts: str) -> None:
    if count > limit:
        problem = f"the {whole} has more than {limit:,} {parts}, which is the limit"
        raise DecodeError(DecodeReason.TOO_LARGE, problem)


def too_large(size: str) -> DecodeError:
    return DecodeError(
        DecodeReason.TOO_LARGE,
        f"the picture is {size}; the limit is {MAX_SIDE} pixels a side and {MAX_PIXELS:,} in all",
    )
