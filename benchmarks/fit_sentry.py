"""Fits the weights in sentry's judge.py to its own runs on the tuning clips, and prints them.

Fit `identity` first and paste it in, since it changes the runs; then fit `confidence`.
"""

import argparse
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.split import tuning_and_held_out
from keepsight_trackers import Box, Result, Tracker, create, use_one_thread
from keepsight_trackers.algorithms.sentry import judge
from keepsight_trackers.algorithms.sentry.appearance import Appearance
from keepsight_trackers.arrays import Doubles, Pixels
from keepsight_trackers.evaluation import Clip, Truth
from keepsight_trackers.evaluation.labels import HIDDEN_UP_TO, VISIBLE_FROM

_FRAMES = {"identity": 300, "confidence": 800}
_RESTART_SECONDS = 2.0
# Left to itself the fit leans on colour alone, and then fails when the light changes. These least
# weights, in standard deviations, keep the two peaks, shape and foreground in the judgement.
_LEAST_IDENTITY = [0] * 6 + [0.25, 0.35, 0, 0, 0.3, 0, 0.35, 0, None]
_SHARPENING = 1.3


class Recorder:
    """Tracks one target, and keeps a row (label, kind, *inputs) for each judgement made."""

    def __init__(self, truth: Truth, fps: float, model: str) -> None:
        self.truth, self.fps, self.model = truth, fps, model
        self.rows: list[list[float]] = []
        self._tracker: Tracker | None = None
        self._wrong_frames = 0

    def step(self, picture: Pixels, row: int) -> None:
        box, visibility = Box(*self.truth.boxes[row]), self.truth.visibility[row]
        if self._tracker is None:
            if visibility >= 0.8:
                self._tracker, self._wrong_frames = create(flag_below=0), 0
                self._tracker.init(picture, box, time=row / self.fps)
            return
        result, candidates, standings = _watched_update(self._tracker, picture, row / self.fps)
        if HIDDEN_UP_TO < visibility < VISIBLE_FROM:
            return
        visible = visibility >= VISIBLE_FROM
        overlap = result.box.iou(box) if visible else 0
        if self.model == "confidence":
            self.rows += ([overlap >= 0.5, seen, *standing] for standing, seen in standings)
            return
        for rank, candidate in enumerate(candidates):
            shared = candidate.box.iou(box) if visible else 0
            if not 0.15 <= shared <= 0.4:
                self.rows.append([shared > 0.4, rank == 0, *candidate.inputs])
        # A track that stays lost shows nothing new, so it starts again from the label.
        self._wrong_frames = self._wrong_frames + visible if overlap < 0.3 else 0
        if self._wrong_frames > _RESTART_SECONDS * self.fps:
            self._tracker = None


def _watched_update(tracker: Tracker, picture: Pixels, time: float) -> tuple[Result, Any, Any]:
    candidates: list[Any] = []
    examine = Appearance.examine

    def examine_and_keep(*arguments: Any) -> Any:
        found = examine(*arguments)
        candidates.extend(found)
        return found

    with (
        mock.patch.object(Appearance, "examine", examine_and_keep),
        mock.patch.object(judge, "confidence", wraps=judge.confidence) as confidence,
    ):
        result = tracker.update(picture, time)
    return result, candidates, [call.args for call in confidence.call_args_list]


def record(clip: Clip, model: str) -> list[Doubles]:
    use_one_thread()
    recorders = [Recorder(t, clip.footage.fps, model) for t in clip.first(_FRAMES[model]).targets]
    last = max(recorder.truth.stop for recorder in recorders)
    for index, picture in zip(range(last), clip.footage.frames(), strict=False):
        for recorder in recorders:
            if recorder.truth.start <= index < recorder.truth.stop:
                recorder.step(picture, index - recorder.truth.start)
    return [np.array(recorder.rows) for recorder in recorders if recorder.rows]


def fit_logistic(
    rows: Doubles, weights: Doubles, least: Sequence[float | None], penalty: float
) -> Doubles:
    """Ridge logistic regression on standardised inputs; the last weight is the constant."""
    labels, inputs, weights = rows[:, 0], rows[:, 2:], weights / weights.sum()
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    design = np.column_stack([(inputs - mean) / spread, np.ones(len(rows))])

    def loss(fit: Doubles) -> tuple[float, Doubles]:
        odds, shrunk = design @ fit, np.append(fit[:-1], 0)
        value = weights @ (np.logaddexp(0, odds) - labels * odds) + penalty * shrunk @ shrunk
        return value, (weights * (expit(odds) - labels)) @ design + 2 * penalty * shrunk

    bounds = [(low, None) for low in (*least, None)]
    fit = minimize(loss, np.zeros(design.shape[1]), jac=True, bounds=bounds).x
    return np.append(fit[:-1] / spread, fit[-1] - fit[:-1] @ (mean / spread))


def fit_models(targets: list[Doubles], model: str) -> Iterator[tuple[str, Doubles]]:
    rows = np.concatenate(targets)
    if model == "identity":
        # Long tracks must not drown short ones, and a wrong first choice is the costly mistake.
        weights = np.concatenate([np.full(len(each), len(each) ** -0.5) for each in targets])
        weights *= np.where(rows[:, 0], 1, np.where(rows[:, 1], 1.5, 0.7))
        yield "IDENTITY", _SHARPENING * fit_logistic(rows, weights, _LEAST_IDENTITY, 3e-3)
        return
    for name, chosen in (("WHEN_SEEN", rows[:, 1] == 1), ("WHEN_HIDDEN", rows[:, 1] == 0)):
        free = [None] * len(judge.Standing._fields)
        yield name, fit_logistic(rows[chosen], np.ones(chosen.sum()), free, 1e-3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="the folder with otb, street and moving")
    parser.add_argument("model", choices=_FRAMES)
    options = parser.parse_args()
    clips = sorted(tuning_and_held_out(options.clips)[0], key=lambda clip: -clip.target_frames)
    with ProcessPoolExecutor() as pool:
        recorded = list(pool.map(partial(record, model=options.model), clips))
    for name, weights in fit_models([rows for clip in recorded for rows in clip], options.model):
        print(f"{name} = {tuple(weights.round(2).tolist())}")


if __name__ == "__main__":
    main()
