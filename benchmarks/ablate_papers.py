"""Scores each paper's tracker whole, and with one of the paper's contributions turned off."""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any
from unittest import mock

import loky
import numpy as np

from benchmarks.tables import print_table
from keepsight_trackers import Result, create
from keepsight_trackers.algorithms.lrrjst.sampling import Neighbourhood
from keepsight_trackers.evaluation import Report, find_clips, run_clips
from keepsight_trackers.parts.arrays import Floats

_ALGORITHMS = "keepsight_trackers.algorithms"
_CORRELATION_SHARPNESS = 30


def _no_search(*_: object, **__: object) -> None:
    return None


def _weigh_every_colour_alike(colours: Any) -> None:
    colours._weights = np.ones(len(colours._moments), np.float32)


def _weigh_equally(_: object, __: object, particles: Floats, *___: object) -> tuple[Floats, Floats]:
    return particles, np.full(len(particles), 1 / len(particles), np.float32)


def _weigh_by_correlation(
    tracker: Any, around: Neighbourhood, particles: Floats, positives: Floats, motion: float
) -> tuple[Floats, Floats]:
    similarity = tracker._similarity(around.patches(particles), positives)
    scores = _CORRELATION_SHARPNESS * np.average(similarity, axis=0, weights=tracker._worth)
    weights = np.exp(scores - scores.max()) * tracker._prior(particles, motion)
    return particles, weights / weights.sum()


def _use_every_atom(atoms: Floats, *_: object) -> Floats:
    return np.ones((len(atoms), 1, atoms.shape[1]), np.float32)


@dataclass(frozen=True)
class Variant:
    tracker: str
    without: str
    parameters: Mapping[str, object] = field(default_factory=dict)
    replaced: tuple[str, Callable[..., object]] | None = None
    """A function's path among the algorithms, and what runs in its place."""
    seeds: int = 0
    """How many seeds to average over; 0 leaves the tracker's own."""

    def runs(self) -> Iterator[tuple[str, Callable[[], Ablated]]]:
        for seed in [{"seed": seed} for seed in range(self.seeds)] or [{}]:
            yield f"{self.tracker} without {self.without} {seed}", partial(Ablated, self, seed)


_NO_RELOCATION = "staple_orb.Relocator.search", _no_search
_LRRJST_WEIGH = "lrrjst.tracker.Lrrjst._weigh"
VARIANTS = [
    Variant("staple-orb", "nothing"),
    Variant("staple-orb", "relocation", {}, _NO_RELOCATION),
    Variant(
        "staple-orb", "occlusion test, relocation", {"occlusion_peak_share": 0}, _NO_RELOCATION
    ),
    Variant("amfkcf", "nothing"),
    Variant("amfkcf", "occlusion test, compensation", {"peak_share": 0, "apce_share": 0}),
    Variant("amfkcf", "Color Names", {"colour_weight": 0}),
    Variant("color-pso", "nothing"),
    Variant(
        "color-pso",
        "background suppression",
        replaced=("color_pso.colour.SuppressedColours._weigh", _weigh_every_colour_alike),
    ),
    Variant("superpixel", "nothing"),
    Variant("superpixel", "completeness test", {"renew_below": 0, "hidden_below": 0}),
    Variant("lrrjst", "nothing", seeds=3),
    Variant("lrrjst", "three scores: equal weights", {}, (_LRRJST_WEIGH, _weigh_equally), seeds=3),
    Variant("lrrjst", "three scores: correlation", {}, (_LRRJST_WEIGH, _weigh_by_correlation)),
    Variant("lrrjst", "sparse coding", {}, ("lrrjst.scoring.joint_sparse_codes", _use_every_atom)),
    Variant("lrrjst", "low rank", {"low_rank": 0}),
    Variant("lrrjst", "negative votes", {"negative_votes": False}),
    Variant("lrrjst", "LBP", {"lbp": False}),
    Variant("lrrjst", "local update", {"local_update": False}),
]


class Ablated:
    def __init__(self, variant: Variant, seed: Mapping[str, int]) -> None:
        parameters: dict[str, Any] = {**variant.parameters, **seed}
        self._tracker = create(variant.tracker, **parameters)
        self._replacement: Any = nullcontext()
        if variant.replaced:
            path, function = variant.replaced
            self._replacement = mock.patch(f"{_ALGORITHMS}.{path}", function)

    def init(self, *arguments: Any, **options: Any) -> Result:
        with self._replacement:
            return self._tracker.init(*arguments, **options)

    def update(self, *arguments: Any, **options: Any) -> Result:
        with self._replacement:
            return self._tracker.update(*arguments, **options)


def _cell(scores: Sequence[float]) -> str:
    each = f" ({', '.join(f'{score:.3f}' for score in scores)})" if len(scores) > 1 else ""
    return f"{mean(scores):.3f}{each}"


def main() -> None:
    names = sorted({variant.tracker for variant in VARIANTS})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="of clips or of sets")
    parser.add_argument("--tracker", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    variants = [variant for variant in VARIANTS if variant.tracker in options.tracker]
    clips = [clip for folder in options.folders for clip in find_clips(folder)]
    trackers = dict(run for variant in variants for run in variant.runs())
    report = Report()
    for clip, results in run_clips(clips, trackers, workers=loky.cpu_count()):
        for run, tracks in results.items():
            report.add(run, clip, tracks)
    by_set = report.scores()
    rows = [
        {"tracker": variant.tracker, "without": variant.without}
        | {
            name: _cell([scores[run].success_auc for run, _ in variant.runs()])
            for name, scores in by_set.items()
        }
        for variant in variants
    ]
    print_table("Success AUC", rows)


if __name__ == "__main__":
    main()
