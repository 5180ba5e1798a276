"""Fits one of sentry's logistic models to its own runs, and writes it to fitted.json.

Fit `identity` first, since it changes the runs, and then `confidence`. Use only clips that the
network was not trained on: on the others it is too sure of itself. The shipped confidence also
uses one that it was trained on, since no held-out clip says when a target is covered.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.split import graded_clips, held_out_clips
from keepsight_trackers import Box, Result, Tracker, create, use_one_thread
from keepsight_trackers.algorithms.sentry import candidates, classifier
from keepsight_trackers.algorithms.sentry import tracker as sentry
from keepsight_trackers.evaluation import Clip, Truth, find_clips
from keepsight_trackers.evaluation.labels import HIDDEN_UP_TO, VISIBLE_FROM
from keepsight_trackers.parts.arrays import Doubles, Pixels

_RUN_SECONDS, _LONGEST_CLIP = 12.0, 1500
_START_VISIBILITY = 0.8
_ON_TARGET, _RIGHT_CANDIDATE, _WRONG_CANDIDATE = 0.5, 0.4, 0.15
_WRONG_SECONDS = 0.5
_PENALTY = 2e-3
# So few clips hold few failures, and a free fit swings from run to run. So each cue keeps its sign,
# and those that tell of different faults keep a least weight.
_AGAINST = {"unseen", "fixed_camera"}
_LEAST_WEIGHTS = {"same": 0.35, "first": 2.0, "best": 1.0, "odds": 0.4, "visibility": 1.0}


class Example(NamedTuple):
    cues: classifier.Cues
    label: bool


def runs(truth: Truth, fps: float) -> Iterator[range]:
    """Stretches of a target's rows, forward and backward, so that few clips give many starts."""
    length = round(_RUN_SECONDS * fps)
    for first in range(0, len(truth) - length // 8, length // 2):
        rows = range(first, min(first + length, len(truth)))
        yield rows[::-1] if first // (length // 2) % 2 else rows
    yield range(len(truth))[::-1][:length]


def record(
    pictures: Sequence[Pixels], truth: Truth, rows: range, fps: float, identity: bool
) -> Iterator[Example]:
    tracker: Tracker | None = None
    wrong_for = 0.0
    for step, row in enumerate(rows):
        picture, box = pictures[truth.start + row], Box(*truth.boxes[row].tolist())
        visibility = truth.visibility[row]
        if tracker is None:
            if visibility >= _START_VISIBILITY:
                tracker, wrong_for = create(), 0.0
                tracker.init(picture, box, time=step / fps)
            continue
        result, found, judged = _watched_update(tracker, picture, step / fps)
        if HIDDEN_UP_TO < visibility < VISIBLE_FROM:
            continue
        visible = visibility >= VISIBLE_FROM
        overlap = result.box.iou(box) if visible else 0.0
        if not identity:
            yield from (Example(cues, overlap >= _ON_TARGET) for cues in judged)
            continue
        for candidate in found:
            shared = candidate.box.iou(box) if visible else 0.0
            if not _WRONG_CANDIDATE <= shared <= _RIGHT_CANDIDATE:
                yield Example(candidate.cues, shared > _RIGHT_CANDIDATE)
        # A track that stays on the wrong object shows nothing new, so it starts again.
        misled = overlap < _WRONG_CANDIDATE and not result.occluded
        wrong_for = wrong_for + 1 / fps if misled else 0.0
        tracker = None if wrong_for > _WRONG_SECONDS else tracker


def _watched_update(
    tracker: Tracker, picture: Pixels, time: float
) -> tuple[Result, list[candidates.Candidate], list[classifier.Cues]]:
    found: list[candidates.Candidate] = []
    judged: list[classifier.Cues] = []
    candidate_type = candidates.Candidate

    def keep_candidate(*fields: Any) -> candidates.Candidate:
        found.append(candidate_type(*fields))
        return found[-1]

    def keep_cues(cues: classifier.Cues) -> float:
        judged.append(cues)
        return classifier.log_odds(cues)

    with (
        mock.patch.object(candidates, "Candidate", keep_candidate),
        mock.patch.object(sentry, "log_odds", keep_cues),
    ):
        return tracker.update(picture, time), found, judged


def _without_gaps(truth: Truth) -> Truth:
    """A street's labels may pause for someone in plain view, so those rows are left out."""
    rows = np.arange(len(truth))
    paused = np.isnan(truth.boxes[:, 0]) & (rows < rows[truth.visibility > 0].max())
    unsure = (HIDDEN_UP_TO + VISIBLE_FROM) / 2
    return replace(truth, visibility=np.where(paused, unsure, truth.visibility))


def examples_of(clip: Clip, identity: bool) -> list[Example]:
    clip, fps = clip.first(_LONGEST_CLIP), clip.footage.fps
    last = max(truth.stop for truth in clip.targets)
    pictures = [picture for _, picture in zip(range(last), clip.footage.frames(), strict=False)]
    return [
        example
        for truth in (map(_without_gaps, clip.targets) if len(clip.targets) > 1 else clip.targets)
        for rows in runs(truth, fps)
        for example in record(pictures, truth, rows, fps, identity)
    ]


def fit(examples: list[Example], weights: Doubles) -> dict[str, float]:
    """Ridge logistic regression on standardised cues."""
    names = type(examples[0].cues)._fields
    inputs, labels = (np.array(column, float) for column in zip(*examples, strict=True))
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    design = np.column_stack([(inputs - mean) / spread, np.ones(len(inputs))])
    if isinstance(examples[0].cues, classifier.IdentityCues):
        # These odds are to weigh the look alone, so how often a candidate is right must not count.
        weights = weights / np.where(labels, weights @ labels, weights @ (1 - labels))
    weights = weights / weights.sum()

    def loss(fitted: Doubles) -> tuple[float, Doubles]:
        odds, shrunk = design @ fitted, np.append(fitted[:-1], 0)
        value = weights @ (np.logaddexp(0, odds) - labels * odds) + _PENALTY * shrunk @ shrunk
        return value, (weights * (expit(odds) - labels)) @ design + 2 * _PENALTY * shrunk

    bounds = [
        (None, 0) if name in _AGAINST else (_LEAST_WEIGHTS.get(name, 0) * scale, None)
        for name, scale in zip(names, spread, strict=True)
    ]
    fitted = minimize(loss, np.zeros(design.shape[1]), jac=True, bounds=[*bounds, (None, None)]).x
    slopes, bias = fitted[:-1] / spread, fitted[-1] - fitted[:-1] @ (mean / spread)
    return dict(zip((*names, "bias"), np.append(slopes, bias).round(3).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="the folder with otb, street and moving")
    parser.add_argument("model", choices=["identity", "confidence"])
    parser.add_argument("--all", action="store_true", help="use every clip in CLIPS, of any layout")
    options = parser.parse_args()
    use_one_thread()
    examples: dict[type, list[Example]] = defaultdict(list)
    weights: dict[type, list[float]] = defaultdict(list)
    clips = find_clips(options.clips) if options.all else held_out_clips(options.clips)
    if options.model == "confidence" and not options.all:
        clips += graded_clips(options.clips)
    for clip in clips:
        own = examples_of(clip, options.model == "identity")
        for example in own:
            examples[type(example.cues)].append(example)
            # A long clip must not drown the short ones.
            weights[type(example.cues)].append(len(own) ** -0.5)
    fitted = json.loads(classifier.FITTED.read_bytes())
    for name, cues in classifier.MODELS.items():
        if examples[cues]:
            fitted[name] = fit(examples[cues], np.array(weights[cues]))
            print(f"{name}, from {len(examples[cues])} examples: {fitted[name]}")
    classifier.FITTED.write_text(json.dumps(fitted, indent=2) + "\n")


if __name__ == "__main__":
    main()
