"""A camera's H.264 or H.265 stream: what its headers say, and its pictures."""

from dataclasses import dataclass

from keepsight_trackers import Frame

from .bitstream import Sequence
from .errors import DecodeError, DecodeReason
from .ffmpeg import DecodingContext, H264Context, H265Context
from .packets import SYNTAXES, PacketReader

# What FFmpeg allocates, checked against the resident memory of 1080p streams.
_SAMPLES_PER_PIXEL = (1.5, 1.5, 2, 3)  # by chroma format
_MOTION_BYTES_PER_PIXEL = 0.75  # the motion vectors kept with each picture
_WORKING_PICTURES = 2  # the one being decoded, and the one being tracked
_CONTEXT_BYTES = 2 << 20


@dataclass(frozen=True, slots=True)
class PacketInfo:
    """What a packet's headers say. The numbers are 0 until the stream's first parameter sets."""

    keyframe: bool
    width: int
    height: int
    memory_bytes: int
    """About how much memory decoding the stream takes."""
    gradual: bool
    """The packet is a keyframe that starts an intra refresh, so its own picture is not whole."""


class VideoDecoder:
    """One camera's stream of Annex B access units.

    It holds no picture memory before the first `decode`, nor after `flush` or `reset`. Parameter
    sets outlive both, so a camera may send them only once.
    """

    def __init__(self, codec: str) -> None:
        if codec not in SYNTAXES:
            raise DecodeError(
                DecodeReason.UNSUPPORTED, f"unknown codec {codec!r}; use h264 or h265"
            )
        self._codec = codec
        self._reader = PacketReader(SYNTAXES[codec])
        self._new_context = H264Context if codec == "h264" else H265Context
        self._context: DecodingContext | None = None

    @property
    def reorder_depth(self) -> int:
        """How many pictures the stream being decoded holds back. It is 0 without B-frames."""
        return self._context.reorder_depth if self._context else 0

    @property
    def needed_bytes(self) -> int:
        """About how much memory decoding takes, going by the newest packet's parameter sets."""
        sequence = self._reader.sequence
        return _memory_bytes(sequence, self.reorder_depth) if sequence else 0

    @property
    def memory_bytes(self) -> int:
        """About how much memory the decoder holds now."""
        return self.needed_bytes if self._context else 0

    def fork(self) -> VideoDecoder:
        """A separate decoder that knows this one's parameter sets, and holds no pictures."""
        twin = VideoDecoder(self._codec)
        twin._reader = self._reader.copy()
        return twin

    def reorder_depth_of(self, keyframe: bytes) -> int:
        """The reorder depth that a keyframe's parameter sets declare."""
        self._reader.read(keyframe)
        return self._reader.sequence.reorder_depth if self._reader.sequence else 0

    def probe(self, data: bytes) -> PacketInfo:
        """Checks a packet and reads its headers, without decoding or disturbing the decoder."""
        recovery_count = self._reader.read(data).recovery_count
        size = self._reader.sequence.size if self._reader.sequence else (0, 0)
        return PacketInfo(
            recovery_count is not None, *size, self.needed_bytes, bool(recovery_count)
        )

    def decode(self, data: bytes, tag: int, gap: bool = False) -> list[tuple[int, Frame]]:
        """Feeds one access unit and returns the pictures now due, in display order, with tags.

        `gap` says that data was lost just before it. After a gap or a damaged packet, pictures
        are marked as damaged until a keyframe, and some tags may get none. Only what `probe`
        refuses raises DecodeError.
        """
        try:
            access_unit = self._reader.read(data)
        except DecodeError:
            if self._context:
                self._context.mark_gap()
            raise
        if self._context is None:
            if not (access_unit.has_picture and self._reader.sequence):
                return []
            self._context = self._new_context(
                self._reader.parameter_sets, access_unit.recovery_count
            )
        elif gap:
            self._context.mark_gap()
        return self._context.decode(access_unit, tag)

    def flush(self) -> list[tuple[int, Frame]]:
        """Returns the pictures still held back, and resets."""
        context, self._context = self._context, None
        return context.flush() if context else []

    def reset(self) -> None:
        """Drops every picture. The next packet should be a keyframe."""
        self._context = None


def _memory_bytes(sequence: Sequence, reorder_depth: int) -> int:
    sample_bytes = 1 if sequence.bit_depth == 8 else 2
    per_pixel = _SAMPLES_PER_PIXEL[sequence.chroma_format] * sample_bytes + _MOTION_BYTES_PER_PIXEL
    pictures = sequence.references + max(sequence.reorder_depth, reorder_depth) + _WORKING_PICTURES
    pictures += sequence.bit_depth > 8  # for its copy in 8 bits
    width, height = sequence.coded_size
    return _CONTEXT_BYTES + round(pictures * width * height * per_pixel)
