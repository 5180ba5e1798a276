"""Runs Keepsight at each interval of the detector, and once with detections that come late."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from benchmarks.identities.runs import INTERVALS, Rows, find_clips, parser, play
from keepsight_trackers import DEFAULT_TRACKER, Box, Detection, TargetGroup, use_one_thread

_LATE_INTERVAL, _LATE_FRAMES = 5, 4


class Keepsight:
    def __init__(self, tracker: str, fps: float, interval: int, late: int = 0) -> None:
        self._group = TargetGroup(tracker)
        self._fps, self._interval, self._late = fps, interval, late
        self._waiting: deque[tuple[int, Any, list[Detection]]] = deque()

    def __call__(self, index: int, picture: Any, rows: Rows) -> Iterator[tuple[str, Box]]:
        found = None
        if index % self._interval == 0:
            found = [Detection(row[:4], row[4]) for row in rows.tolist()]
        if found is not None and self._late:
            self._waiting.append((index, picture, found))
        results = self._group.update(picture, index / self._fps, None if self._late else found)
        if self._waiting and self._waiting[0][0] + self._late == index:
            then, earlier, found = self._waiting.popleft()
            results = self._group.detect(picture, found, then / self._fps, earlier)
        return ((key, result.box) for key, result in results.items() if not result.occluded)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--tracker", default=DEFAULT_TRACKER)
    arguments = options.parse_args()
    tracker, clips = arguments.tracker, find_clips(arguments.clips)
    name = "Keepsight" if tracker == DEFAULT_TRACKER else f"Keepsight with {tracker}"
    use_one_thread()
    # The first frames load the kernels and the network, which is no part of the time per frame.
    warm = Keepsight(tracker, clips[0].fps, 1)
    for index, frame in zip(range(2), clips[0].frames(), strict=False):
        warm(index, *frame)
    for clip in clips:
        followers = {(name, n): Keepsight(tracker, clip.fps, n) for n in INTERVALS}
        late = Keepsight(tracker, clip.fps, _LATE_INTERVAL, _LATE_FRAMES)
        followers[f"{name}, {_LATE_FRAMES} frames late", _LATE_INTERVAL] = late
        play(clip, followers, arguments.results)


if __name__ == "__main__":
    main()
