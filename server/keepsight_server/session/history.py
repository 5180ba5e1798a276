"""Recent encoded frames, from which a late command or an idle decoder catches up."""

from collections import deque
from collections.abc import Iterator

from .frames import Incoming

_BOOKKEEPING_BYTES = 512  # so that a flood of tiny frames is bounded too


class History:
    """Runs of frames that each begin with a keyframe. A still image is a run of one."""

    def __init__(self, max_bytes: int) -> None:
        self.runs: deque[list[Incoming]] = deque()
        self._max_bytes = max_bytes
        self.size_bytes = 0

    def append(self, frame: Incoming) -> None:
        if frame.keyframe:
            self.runs.append([])
        elif not self.runs:
            return
        self.runs[-1].append(frame)
        self.size_bytes += len(frame.data) + _BOOKKEEPING_BYTES
        self.trim(self._max_bytes)

    def trim(self, max_bytes: int) -> None:
        """Drops the oldest frames until the rest fit."""
        while self.runs and self.size_bytes > max_bytes:
            self._drop_oldest_run()

    def forget_before(self, frame_id: int) -> None:
        """Drops what is not needed to decode that frame and those after it."""
        while len(self.runs) > 1 and self.runs[1][0].frame_id <= frame_id:
            self._drop_oldest_run()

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
        self.size_bytes -= sum(len(frame.data) + _BOOKKEEPING_BYTES for frame in self.runs.popleft())
