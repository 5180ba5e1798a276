"""Recent frames, from which a late box or an idle decoder catches up."""

from bisect import bisect_right
from collections import deque
from typing import Protocol

from keepsight_trackers import Frame

_BOOKKEEPING_BYTES = 512  # charged for each frame, so that a flood of tiny ones is bounded too
_MAX_GOP_BYTES = 128 << 20


class _Encoded(Protocol):
    @property
    def frame_id(self) -> int: ...
    @property
    def keyframe(self) -> bool: ...
    @property
    def data(self) -> bytes: ...


class FrameHistory[F: _Encoded]:
    """Encoded frames, in groups of pictures (GOPs). A still image is a GOP of one.

    Pictures that would be slow to decode again are kept beside them.
    """

    def __init__(self, max_bytes: int) -> None:
        self.size_bytes = 0
        self._gops: deque[list[F]] = deque()
        self._pictures: dict[int, Frame] = {}
        self._max_bytes = max_bytes
        self._last_gop_bytes = 0
        self._last_gop_is_pinned = False
        self._oldest_needed_id: int | None = None

    @property
    def newest(self) -> F | None:
        return self._gops[-1][-1] if self._gops else None

    def append(self, frame: F, pin_gop: bool = False) -> None:
        """`pin_gop` keeps the newest GOP from being trimmed, for when decoding depends on it."""
        self._last_gop_is_pinned = pin_gop
        if frame.keyframe:
            self._gops.append([])
            self._last_gop_bytes = 0
        elif not self._gops:
            return
        self._gops[-1].append(frame)
        size = _frame_bytes(frame)
        self.size_bytes += size
        self._last_gop_bytes += size
        while self._gops and self._last_gop_bytes > _MAX_GOP_BYTES:
            self._drop_oldest_gop()
        self.trim(self._max_bytes)

    def keep_picture(self, frame_id: int, picture: Frame) -> None:
        needed = self._oldest_needed_id is not None and frame_id >= self._oldest_needed_id
        if needed and frame_id not in self._pictures:
            self._pictures[frame_id] = picture
            self.size_bytes += _picture_bytes(picture)
            self.trim(self._max_bytes)

    def limit_pictures(self, count: int) -> None:
        """Keeps only that many of the newest pictures."""
        while len(self._pictures) > count:
            self._drop_picture(next(iter(self._pictures)))

    def kept_picture(self, frame_id: int) -> Frame | None:
        return self._pictures.get(frame_id)

    def trim(self, max_bytes: int) -> None:
        """Drops the oldest pictures, and then the oldest GOPs, until the rest fit."""
        while self.size_bytes > max_bytes and self._pictures:
            self._drop_picture(next(iter(self._pictures)))
        pinned_count = 1 if self._last_gop_is_pinned else 0
        while self.size_bytes > max_bytes and len(self._gops) > pinned_count:
            self._drop_oldest_gop()

    def forget_before(self, frame_id: int) -> None:
        """Drops what is not needed to show that frame and those after it."""
        self._oldest_needed_id = frame_id
        while self._pictures and (oldest := next(iter(self._pictures))) < frame_id:
            self._drop_picture(oldest)
        while len(self._gops) > 1 and self._gops[1][0].frame_id <= frame_id:
            self._drop_oldest_gop()

    def holds(self, frame_id: int) -> bool:
        """Whether the picture of that recent frame can be had again."""
        return frame_id in self._pictures or self.keyframe_of(frame_id) is not None

    def keyframe_of(self, frame_id: int) -> F | None:
        """The last keyframe at or before that frame."""
        index = bisect_right(self._gops, frame_id, key=lambda gop: gop[0].frame_id)
        return self._gops[index - 1][0] if index else None

    def from_keyframe_of(self, frame_id: int) -> list[F]:
        """Everything from the last keyframe at or before that frame; nothing if there is none."""
        frames: list[F] = []
        for gop in reversed(self._gops):
            frames[:0] = gop
            if gop[0].frame_id <= frame_id:
                return frames
        return []

    def newest_keyframes(self, max_bytes: int) -> list[F]:
        """As many as fit in `max_bytes`, oldest first."""
        keyframes = []
        for gop in reversed(self._gops):
            max_bytes -= len(gop[0].data)
            if max_bytes < 0:
                break
            keyframes.append(gop[0])
        return keyframes[::-1]

    def _drop_oldest_gop(self) -> None:
        self.size_bytes -= sum(map(_frame_bytes, self._gops.popleft()))

    def _drop_picture(self, frame_id: int) -> None:
        self.size_bytes -= _picture_bytes(self._pictures.pop(frame_id))


def _frame_bytes(frame: _Encoded) -> int:
    return len(frame.data) + _BOOKKEEPING_BYTES


def _picture_bytes(picture: Frame) -> int:
    return sum(plane.nbytes for plane in picture.planes)
