"""Scores sentry with one part at a time turned off, and prints the table on its page."""

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import loky

from benchmarks.tables import print_table
from keepsight_trackers import Result, create
from keepsight_trackers.evaluation import Report, find_clips, run_clips

_SENTRY = "keepsight_trackers.algorithms.sentry"

# What is left out: parameters, then constants to replace while that tracker runs.
_VARIANTS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "nothing": ({}, {}),
    "search": ({"search": False}, {}),
    "foreground": ({"foreground": False}, {}),
    "colour in the response": ({"colour_weight": 0}, {}),
    "size": ({"resize": False}, {}),
    "camera motion": ({}, {"keepsight_trackers.camera.Camera.carry": lambda _, box: box}),
    "slow filter": ({}, {f"{_SENTRY}.appearance._SLOW_RATE": 1e6}),
    "benefit of the doubt": ({}, {f"{_SENTRY}.belief._CALM_BONUS": 0}),
    "steady-walker prior": ({}, {f"{_SENTRY}.lookout._PULL": 0, f"{_SENTRY}.lookout._DAMPING": 0}),
}


class Ablated:
    def __init__(self, variant: str) -> None:
        parameters, self._constants = _VARIANTS[variant]
        self._tracker = create("sentry", **parameters)
        self.init = self._tracker.init

    def update(self, *arguments: Any, **options: Any) -> Result:
        with ExitStack() as replaced:
            for name, value in self._constants.items():
                replaced.enter_context(mock.patch(name, value))
            return self._tracker.update(*arguments, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--frames", type=int, default=150, help="of each target")
    options = parser.parse_args()
    clips = [clip.first(options.frames) for clip in find_clips(options.clips)]
    trackers = {variant: partial(Ablated, variant) for variant in _VARIANTS}
    report = Report()
    for clip, results in run_clips(clips, trackers, workers=loky.cpu_count()):
        for variant, tracks in results.items():
            report.add(variant, clip, tracks)
    by_set = report.scores()
    rows = [
        {"without": variant}
        | {name: f"{scores[variant].success_auc:.3f}" for name, scores in by_set.items()}
        for variant in _VARIANTS
    ]
    print_table(f"Success AUC on the first {options.frames} frames of each target", rows)


if __name__ == "__main__":
    main()
