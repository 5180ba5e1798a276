"""Scores sentry with one part at a time turned off, on the held-out clips."""

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import loky

from benchmarks.split import held_out_clips
from benchmarks.tables import print_table
from keepsight_trackers import Result, create
from keepsight_trackers.evaluation import Report, run_clips

_TUNING = "keepsight_trackers.algorithms.sentry.tuning"


def _tuned(**numbers: float) -> dict[str, Any]:
    return {f"{_TUNING}.{name}": value for name, value in numbers.items()}


# What is left out: parameters, then constants to replace while that tracker runs.
_VARIANTS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "nothing": ({}, {}),
    "position filter": ({}, _tuned(STEADY_STEP=-1)),
    "recent template": ({}, _tuned(MEMORY_RATE=0)),
    "holding in place": ({}, _tuned(HELD_REACH=1e-9)),
    "wider look": ({}, _tuned(WIDE_LOOK_ODDS=-99)),
    "crossings": ({}, _tuned(BYSTANDER_ODDS=99, CROSSING_SECONDS=0)),
    "search": ({"search": False}, {}),
    "foreground": ({"foreground": False}, {}),
    "size": ({"resize": False}, {}),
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
    parser.add_argument("--frames", type=int, default=400, help="of each target")
    options = parser.parse_args()
    clips = [clip.first(options.frames) for clip in held_out_clips(options.clips)]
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
