"""Turns what cameras send into frames, doing no more work than the trackers need."""

from .errors import DecodeError, DecodeReason
from .images import ImageDecoder
from .limits import MAX_PIXELS, MAX_SIDE
from .raw import check_raw, decode_raw
from .video import PacketInfo, VideoDecoder

__all__ = [
    "MAX_PIXELS",
    "MAX_SIDE",
    "DecodeError",
    "DecodeReason",
    "ImageDecoder",
    "PacketInfo",
    "VideoDecoder",
    "check_raw",
    "decode_raw",
]
