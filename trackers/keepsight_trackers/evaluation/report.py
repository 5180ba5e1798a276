"""Gathers tracks, and presents their scores as a Markdown table or as JSON."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence

from natsort import natsorted

from .clips import Clip
from .labels import Truth
from .metrics import Score, score
from .tracks import Track

_Runs = dict[str, list[tuple[Truth, Track]]]


class Report:
    """Scores by set or by clip, then by tracker. Names are sorted; trackers keep their order."""

    def __init__(self) -> None:
        self._by_set: dict[str, _Runs] = defaultdict(lambda: defaultdict(list))
        self._by_clip: dict[str, _Runs] = defaultdict(lambda: defaultdict(list))

    def add(self, tracker: str, clip: Clip, tracks: Sequence[Track]) -> None:
        runs = list(zip(clip.targets, tracks, strict=True))
        self._by_set[clip.set_name][tracker] += runs
        self._by_clip[str(clip)][tracker] += runs

    def scores(self, per_clip: bool = False) -> dict[str, dict[str, Score]]:
        groups = self._by_clip if per_clip else self._by_set
        return {
            name: {tracker: score(runs) for tracker, runs in groups[name].items()}
            for name in natsorted(groups)
        }

    def table(self, per_clip: bool = False) -> list[str]:
        """The lines of a Markdown table."""
        rows = [
            {"clip" if per_clip else "set": name, "tracker": tracker} | _cells(scored, per_clip)
            for name, by_tracker in self.scores(per_clip).items()
            for tracker, scored in by_tracker.items()
        ]
        return markdown_table(rows)

    def json(self) -> str:
        sections = {
            section: {
                name: {tracker: _fields(scored, per_clip) for tracker, scored in scores.items()}
                for name, scores in self.scores(per_clip).items()
            }
            for section, per_clip in (("sets", False), ("clips", True))
        }
        return json.dumps(sections, indent=2, allow_nan=False)


def markdown_table(rows: Sequence[dict[str, str]]) -> list[str]:
    """Lines with aligned columns, headed by the first row's keys."""
    names = list(rows[0])
    body = [[row[name].replace("|", r"\|") for name in names] for row in rows]
    widths = [max(map(len, column)) for column in zip(names, *body, strict=True)]
    lines = [names, ["-" * width for width in widths], *body]
    return [f"| {' | '.join(map(str.ljust, cells, widths, strict=True))} |" for cells in lines]


def _cells(scored: Score, per_clip: bool) -> dict[str, str]:
    def shown(value: float, decimals: int = 3) -> str:
        return "" if math.isnan(value) else f"{value:.{decimals}f}"

    cells = {
        "targets": str(scored.targets),
        "AUC": shown(scored.success_auc),
        "precision": shown(scored.precision),
    }
    if per_clip:
        cells |= {"overlap": shown(scored.mean_overlap), "error px": shown(scored.centre_error, 1)}
    return cells | {
        "silent": shown(scored.silent_failures),
        "false alarms": shown(scored.false_alarms),
        "recoveries": f"{scored.recoveries} of {scored.returns}" if scored.returns else "",
        "calibration": shown(scored.reliability.error),
        "ms": shown(scored.cpu_ms, 2),
    }


def _fields(scored: Score, per_clip: bool) -> dict[str, object]:
    def known(value: float) -> float | None:
        return None if math.isnan(value) else round(value, 6)

    measures = {
        "targets": scored.targets,
        "success_auc": scored.success_auc,
        "precision": scored.precision,
        "mean_overlap": scored.mean_overlap,
        "centre_error_px": scored.centre_error,
        "silent_failures": scored.silent_failures,
        "false_alarms": scored.false_alarms,
        "recoveries": scored.recoveries,
        "returns": scored.returns,
        "calibration_error": scored.reliability.error,
        "cpu_ms": scored.cpu_ms,
    }
    fields: dict[str, object] = {name: known(value) for name, value in measures.items()}
    if not per_clip:
        fields["success_curve"] = list(map(known, scored.success_curve.tolist()))
        fields["precision_curve"] = list(map(known, scored.precision_curve.tolist()))
    return fields
