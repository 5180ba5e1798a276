"""Runs the trackers of Roboflow's `trackers` package, with their defaults. See `make peers`."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple

import cv2
import numpy as np

from benchmarks.identities.runs import INTERVALS, Rows, find_clips, parser, play

# A type checker would take this repository's trackers/ folder for the package.
trackers, supervision = import_module("trackers"), import_module("supervision")

_PEERS = {
    "BoT-SORT": trackers.BoTSORTTracker,
    "ByteTrack": trackers.ByteTrackTracker,
    "OC-SORT": trackers.OCSORTTracker,
}
_SMOOTHING = 0.5


class _Sighting(NamedTuple):
    frame: int
    centre: Rows
    size: Rows
    velocity: Rows


class Peer:
    """They report only on frames with detections. In between, boxes keep their velocity.

    That scores higher than holding them still.
    """

    def __init__(self, name: str, fps: float, interval: int) -> None:
        self._tracker, self._interval = _PEERS[name](frame_rate=fps / interval), interval
        self._takes_pictures = name == "BoT-SORT"
        self._latest: dict[int, _Sighting] = {}
        self._reported: list[int] = []

    def __call__(self, index: int, picture: Any, rows: Rows) -> Iterator[tuple[int, Rows]]:
        if index % self._interval == 0:
            self._update(index, picture, rows)
        for target_id in self._reported:
            frame, centre, size, velocity = self._latest[target_id]
            yield target_id, np.concatenate((centre + (index - frame) * velocity - size / 2, size))

    def _update(self, index: int, picture: Any, rows: Rows) -> None:
        corners = np.hstack((rows[:, :2], rows[:, :2] + rows[:, 2:4]))
        given = supervision.Detections(corners, confidence=rows[:, 4])
        tracked = self._tracker.update(given, *[picture] * self._takes_pictures)
        ids = tracked.tracker_id.tolist() if len(tracked) else []
        boxes = {key: box for key, box in zip(ids, tracked.xyxy, strict=True) if key >= 0}
        self._reported = list(boxes)
        for target_id, box in boxes.items():
            centre, velocity = (box[:2] + box[2:]) / 2, np.zeros(2)
            if last := self._latest.get(target_id):
                measured = (centre - last.centre) / (index - last.frame)
                velocity = last.velocity + _SMOOTHING * (measured - last.velocity)
            self._latest[target_id] = _Sighting(index, centre, box[2:] - box[:2], velocity)


def main() -> None:
    arguments = parser(__doc__).parse_args()
    cv2.setNumThreads(1)
    for clip in find_clips(arguments.clips):
        followers = {(name, n): Peer(name, clip.fps, n) for name in _PEERS for n in INTERVALS}
        play(clip, followers, arguments.results)


if __name__ == "__main__":
    main()
