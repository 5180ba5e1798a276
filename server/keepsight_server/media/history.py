"""Recent frames, from which a late box or an idle decoder catches up."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator

from keepsight_trackers import Frame

from .frames import Incoming

_BOOKKEEPING_BYTES = 512  # so that a flood of tiny frames is bounded too
_MAX_RUN_BYTES = 128 << 20


class History:
    """Runs of encoded frames that each begin with a keyframe. A still image is a run of one.

    Pictures that would be slow to decode again are kept beside them.
    """

    def __init__(self, max_bytes: int) -> None:
        self.runs: deque[list[Incoming]] = deque()
        self.pictures: dict[int, Frame] = {}
        self.size_bytes = 0
        self.spares_last_run = False
        """Trimming leaves the last run, since nothing could be decoded without it."""
        self._max_bytes = max_bytes
        self._last_run_bytes = 0
        self._oldest_wanted_id: int | None = None

    def append(self, frame: Incoming) -> None:
        if frame.keyframe:
            self.runs.append([])
            self._last_run_bytes = 0
        elif not self.runs:
            return
        self.runs[-1].append(frame)
        weight = _frame_bytes(frame)
        self.size_bytes += weight
        self._last_run_bytes += weight
        while self.runs and self._last_run_bytes > _MAX_RUN_BYTES:
            self._drop_oldest_run()
        self.trim(self._max_bytes)

    def keep_picture(self, frame_id: int, picture: Frame) -> None:
        wanted = self._oldest_wanted_id is not None and frame_id >= self._oldest_wanted_id
        if wanted and frame_id not in self.pictures:
            self.pictures[frame_id] = picture
            self.size_bytes += _picture_bytes(picture)
            self.trim(self._max_bytes)

    def trim(self, max_bytes: int) -> None:
        """Drops the oldest pictures, and then the oldest runs, until the rest fit."""
        while self.size_bytes > max_bytes and self.pictures:
            self._drop_picture(next(iter(self.pictures)))
        while self.size_bytes > max_bytes and len(self.runs) > self.spares_last_run:
            self._drop_oldest_run()

    def forget_before(self, frame_id: int) -> None:
        """Drops what is not needed to show that frame and those after it."""
        self._oldest_wanted_id = frame_id
        while self.pictures and (oldest := next(iter(self.pictures))) < frame_id:
            self._drop_picture(oldest)
        while len(self.runs) > 1 and self.runs[1][0].frame_id <= frame_id:
            self._drop_oldest_run()

    def holds(self, frame_id: int) -> bool:
        """Whether the picture of that recent frame can be had again."""
        return frame_id in self.pictures or self.keyframe_of(frame_id) is not None

    def keyframe_of(self, frame_id: int) -> Incoming | None:
        """The last keyframe at or before that frame."""
        index = bisect_right(self.runs, frame_id, key=lambda run: run[0].frame_id)
        return self.runs[index - 1][0] if index else None

    def leading_to(self, frame_id: int) -> list[Incoming]:
        """Everything from the last keyframe at or before that frame; nothing if there is none."""
        frames: list[Incoming] = []
        for run in reversed(self.runs):
            frames[:0] = run
            if run[0].frame_id <= frame_id:
                return frames
        return []

    def newest(self, max_bytes: int) -> Iterator[Incoming]:
        """The keyframes that fit in `max_bytes`, newest first."""
        for first, *_ in reversed(self.runs):
            max_bytes -= len(first.data)
            if max_bytes < 0:
                return
            yield first

    def _drop_oldest_run(self) -> None:
        self.size_bytes -= sum(map(_frame_bytes, self.runs.popleft()))

    def _drop_picture(self, frame_id: int) -> None:
        self.size_bytes -= _picture_bytes(self.pictures.pop(frame_id))


def _frame_bytes(frame: Incoming) -> int:
    return len(frame.data) + _BOOKKEEPING_BYTES


def _picture_bytes(picture: Frame) -> int:
    return sum(plane.nbytes for plane in picture.planes)
