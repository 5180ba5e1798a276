"""Runs trackers over clips. Each picture is decoded once and shown to every tracker in turn."""

import math
import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers import InvalidBoxError, TrackerError, use_one_thread

from .clips import Clip
from .corrections import Correction, SimulatedDetector
from .errors import EvaluationError
from .labels import Truth
from .tracks import Track

# Makes anything with a Tracker's `init` and `update`, and `correct` if there is a detector.
TrackerFactory = Callable[[], Any]
TracksByTracker = dict[str, list[Track]]


class _Run:
    """One tracker on one target."""

    def __init__(
        self, factory: TrackerFactory, truth: Truth, corrections: Mapping[int, Correction]
    ) -> None:
        self.truth = truth
        self.track = Track.blank(len(truth))
        self._factory = factory
        self._corrections = corrections
        self._tracker: Any = None

    def step(self, index: int, picture: NDArray[np.uint8], seconds: float) -> None:
        row = index - self.truth.start
        if row == 0:
            self._tracker = self._factory()
            result = self._tracker.init(picture, self.truth.boxes[0], time=seconds)
        else:
            began = time.thread_time()
            result = self._tracker.update(picture, time=seconds)
            self.track.cpu_ms[row] = (time.thread_time() - began) * 1000
        if correction := self._corrections.get(index):
            with suppress(InvalidBoxError):  # the noise can push a box out of the picture
                result = self._tracker.correct(picture, correction.box, at=correction.drawn_at)
        self.track.boxes[row] = result.box
        self.track.flagged[row] = result.occluded
        self.track.confidence[row] = result.confidence
        if index + 1 == self.truth.stop:
            self._tracker = None


def run_clip(
    clip: Clip, trackers: Mapping[str, TrackerFactory], detector: SimulatedDetector | None = None
) -> TracksByTracker:
    """Tracks each target alone, in one pass from its first box, in this process."""
    fps = clip.footage.fps
    runs: dict[str, list[_Run]] = {name: [] for name in trackers}
    for truth in clip.targets:
        corrections = detector.corrections(clip.name, truth, fps) if detector else {}
        for name, factory in trackers.items():
            runs[name].append(_Run(factory, truth, corrections))
    every_run = [run for group in runs.values() for run in group]
    labelled = max(truth.stop for truth in clip.targets)
    pictures = clip.footage.frames()
    for index in range(labelled):
        picture = next(pictures, None)
        if picture is None:
            raise EvaluationError(f"{clip} has labels for {labelled} frames but {index} pictures")
        for run in every_run:
            if run.truth.start <= index < run.truth.stop:
                try:
                    run.step(index, picture, index / fps)
                except TrackerError as error:
                    where = f"{clip}, target {run.truth.id}, frame {index}"
                    raise EvaluationError(f"{where}: {error}") from error
    return {name: [run.track for run in group] for name, group in runs.items()}


def run_clips(
    clips: Sequence[Clip],
    trackers: Mapping[str, TrackerFactory],
    detector: SimulatedDetector | None = None,
    workers: int = 1,
) -> Iterator[tuple[Clip, TracksByTracker]]:
    """Yields tracks as they are finished. With cores to spare, a clip comes in several parts."""
    parts = _share_out(clips, workers)
    if workers == 1 or len(parts) == 1:
        use_one_thread()
        yield from ((part, run_clip(part, trackers, detector)) for part in parts)
        return
    others = set(multiprocessing.active_children())
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(workers, len(parts)), spawn, _prepare_worker) as pool:
        jobs = {pool.submit(run_clip, part, trackers, detector): part for part in parts}
        try:
            yield from ((jobs[job], job.result()) for job in as_completed(jobs))
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()  # or an error would wait for every clip that has begun
            raise


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    use_one_thread()


def _share_out(clips: Sequence[Clip], workers: int) -> list[Clip]:
    """Splits the targets of a clip that exceeds one core's share, and puts long jobs first."""
    share = sum(clip.target_frames for clip in clips) / workers
    parts: list[Clip] = []
    for clip in clips:
        count = min(math.ceil(clip.target_frames / share), len(clip.targets))
        parts += (replace(clip, targets=clip.targets[first::count]) for first in range(count))
    return sorted(parts, key=lambda part: part.target_frames, reverse=True)
