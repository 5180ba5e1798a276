"""Scores every saved run with TrackEval, prints the tables and draws the plot. See `make peers`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from benchmarks.identities.runs import INTERVALS, Clip, find_clips, parser

trackeval = import_module("trackeval")  # It has no types.

_QUIET = {"PRINT_CONFIG": False}
_COLUMNS_WITH_CLASSES = 9
_INTERVALS_BY_CLIP = 1, 5


class Score(NamedTuple):
    hota: float
    idf1: float
    mota: float
    milliseconds: float


Scores = Mapping[tuple[str, int], Sequence[Score]]
"""One for each clip, by tracker and interval."""


def score(clip: Clip, run: Path) -> Score:
    labels = np.loadtxt(clip.folder / "gt/gt.txt", delimiter=",", max_rows=1)
    settings = {
        "GT_FOLDER": str(clip.folder.parent),
        "TRACKERS_FOLDER": str(run.parent),
        "TRACKERS_TO_EVAL": [run.name],
        "TRACKER_SUB_FOLDER": "",
        "SKIP_SPLIT_FOL": True,
        "SEQ_INFO": {clip.name: clip.length},
        # Only the later sets label distractors, on which a box counts neither way.
        "BENCHMARK": "MOT17" if len(labels) == _COLUMNS_WITH_CLASSES else "MOT15",
    }
    dataset = trackeval.datasets.MotChallenge2DBox(settings | _QUIET)
    raw = dataset.get_raw_seq_data(run.name, clip.name)
    data, metrics = dataset.get_preprocessed_seq_data(raw, "pedestrian"), trackeval.metrics
    seconds = json.loads((run / f"{clip.name}.json").read_text())["cpu_seconds"]
    return Score(
        metrics.HOTA().eval_sequence(data)["HOTA"].mean(),
        metrics.Identity(dict(_QUIET)).eval_sequence(data)["IDF1"],
        metrics.CLEAR(dict(_QUIET)).eval_sequence(data)["MOTA"],
        1000 * seconds / clip.length,
    )


def print_tables(scores: Scores, clips: Sequence[Clip]) -> None:
    means = {key: Score(*np.mean(by_clip, axis=0)) for key, by_clip in scores.items()}
    _print_table(
        ["detector's interval", "tracker", "HOTA", "IDF1", "MOTA", "CPU ms per frame"],
        (
            [str(interval), name, *(f"{value:.3f}" for value in mean[:3]), f"{mean[3]:.1f}"]
            for (name, interval), mean in means.items()
        ),
    )
    _print_table(
        ["detector's interval", "HOTA of", *(clip.name for clip in clips)],
        (
            [str(interval), name, *(f"{each.hota:.3f}" for each in by_clip)]
            for (name, interval), by_clip in scores.items()
            if interval in _INTERVALS_BY_CLIP
        ),
    )


def save_plot(scores: Scores, path: Path) -> None:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    for column, axes in enumerate(figure.subplots(1, 3)):
        for name in dict.fromkeys(name for name, _ in scores):
            intervals = [interval for other, interval in scores if other == name]
            means = [np.mean(scores[name, interval], axis=0)[column] for interval in intervals]
            axes.plot(intervals, means, "o-" if len(intervals) > 1 else "kx", label=name)
        axes.set(title=Score._fields[column].upper(), xticks=INTERVALS)
        axes.set_xlabel("frames from one run of the detector to the next")
        axes.grid(alpha=0.3)
    figure.axes[0].legend(fontsize="small")
    figure.savefig(path, dpi=90)


def _print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    head, *body = (f"| {' | '.join(row)} |" for row in (header, *rows))
    print(head, "|---" * len(header) + "|", *body, "", sep="\n")


def main() -> None:
    arguments = parser(__doc__).parse_args()
    clips = find_clips(arguments.clips)
    runs = sorted(
        arguments.results.glob("*/[0-9]*"),
        key=lambda run: (int(run.name), not run.parent.name.startswith("Keepsight"), run.parent),
    )
    scores = {(run.parent.name, int(run.name)): [score(c, run) for c in clips] for run in runs}
    print_tables(scores, clips)
    save_plot(scores, arguments.results / "identities.png")


if __name__ == "__main__":
    main()
