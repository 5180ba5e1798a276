"""Plays clips to any tracker, and saves its boxes and its CPU time. Runs in either environment."""

import argparse
import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

INTERVALS = 1, 2, 5, 10, 15

Rows = NDArray[np.float64]


class Clip(NamedTuple):
    """A folder with video.mp4, and MOTChallenge's gt/gt.txt and det/det.txt."""

    folder: Path
    fps: float
    length: int

    @property
    def name(self) -> str:
        return self.folder.name

    def frames(self) -> Iterator[tuple[Any, Rows]]:
        """Each picture, and its detections as rows of box and score."""
        rows = np.loadtxt(self.folder / "det/det.txt", delimiter=",", ndmin=2)
        video = _open(self.folder)
        for number in range(1, self.length + 1):
            yield video.read()[1], rows[rows[:, 0] == number, 2:7]


Follower = Callable[[int, Any, Rows], Iterable[tuple[object, Iterable[float]]]]
"""From a frame's index, picture and detections to the id and box of each object it reports."""


@dataclass
class _Run:
    follow: Follower
    seconds: float = 0.0
    lines: list[str] = field(default_factory=list)
    numbers: dict[object, int] = field(default_factory=dict)

    def take(self, index: int, picture: Any, detections: Rows) -> None:
        start = time.process_time()
        reported = list(self.follow(index, picture, detections))
        self.seconds += time.process_time() - start
        for target_id, box in reported:
            number = self.numbers.setdefault(target_id, len(self.numbers) + 1)
            sides = ",".join(f"{value:.2f}" for value in box)
            self.lines.append(f"{index + 1},{number},{sides},1,-1,-1,-1\n")


def parser(description: str | None) -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(description=description)
    common.add_argument("clips", type=Path, help="is searched for clips that have det/det.txt")
    common.add_argument("results", type=Path, help="has a folder for each tracker and interval")
    return common


def find_clips(root: Path) -> list[Clip]:
    folders = sorted(path.parents[1] for path in root.glob("**/det/det.txt"))
    if not folders:
        raise SystemExit(f"no clip under {root} has det/det.txt")
    return [
        Clip(folder, _open(folder).get(cv2.CAP_PROP_FPS), _length(folder)) for folder in folders
    ]


def play(clip: Clip, followers: Mapping[tuple[str, int], Follower], results: Path) -> None:
    """`followers` go by name and interval. They take each frame in turn, so their times compare."""
    runs = {key: _Run(follow) for key, follow in followers.items()}
    for index, (picture, detections) in enumerate(clip.frames()):
        for run in runs.values():
            run.take(index, picture, detections)
    for (name, interval), run in runs.items():
        folder = results / name / str(interval)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{clip.name}.txt").write_text("".join(run.lines))
        (folder / f"{clip.name}.json").write_text(json.dumps({"cpu_seconds": run.seconds}))
    print(clip.name, flush=True)


def _open(folder: Path) -> cv2.VideoCapture:
    # With one thread, no decoding goes on while a tracker is being timed.
    return cv2.VideoCapture(str(folder / "video.mp4"), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])


def _length(folder: Path) -> int:
    return int(np.loadtxt(folder / "gt/gt.txt", delimiter=",", usecols=0).max())
