"""Success, precision and reliability plots, with a panel for each set."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from .metrics import OVERLAP_THRESHOLDS, PIXEL_THRESHOLDS, Score


class _Plot(NamedTuple):
    x_label: str
    y_label: str
    curve: Callable[[Score], tuple[NDArray[Any], NDArray[Any]]]
    figure: Callable[[Score], float]
    lower_is_better: bool = False


_SUCCESS = _Plot(
    "overlap threshold",
    "share of visible frames above it",
    lambda score: (OVERLAP_THRESHOLDS, score.success_curve),
    lambda score: score.success_auc,
)
_PRECISION = _Plot(
    "centre error threshold, pixels",
    "share of visible frames within it",
    lambda score: (PIXEL_THRESHOLDS, score.precision_curve),
    lambda score: score.precision,
)
_RELIABILITY = _Plot(
    "confidence",
    "share of frames on target",
    lambda score: (score.reliability.confidence, score.reliability.on_target),
    lambda score: score.reliability.error,
    lower_is_better=True,
)
_PLOTS = {"success": _SUCCESS, "precision": _PRECISION, "reliability": _RELIABILITY}


def save_plots(folder: Path, scores: Mapping[str, Mapping[str, Score]]) -> None:
    """Writes success.png, precision.png and reliability.png from scores by set and tracker."""
    folder.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"text.parse_math": False}):  # names are text, even with a $
        for name, plot in _PLOTS.items():
            figure = Figure(figsize=(4.6 * len(scores), 4.2), layout="constrained")
            for panel, (set_name, by_tracker) in enumerate(scores.items(), 1):
                axes = figure.add_subplot(1, len(scores), panel, title=f"{name}: {set_name}")
                _draw(axes, plot, by_tracker)
            figure.savefig(folder / f"{name}.png", dpi=100)


def _draw(axes: Axes, plot: _Plot, scores: Mapping[str, Score]) -> None:
    if plot is _RELIABILITY:
        axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    colours = {tracker: f"C{index}" for index, tracker in enumerate(scores)}
    figures = {tracker: plot.figure(score) for tracker, score in scores.items()}
    ranked = [tracker for tracker, figure in figures.items() if not math.isnan(figure)]
    ranked.sort(key=figures.__getitem__, reverse=not plot.lower_is_better)
    marker = "o" if plot is _RELIABILITY else ""
    for tracker in ranked:
        label = f"{figures[tracker]:.3f}  {tracker}"
        axes.plot(*plot.curve(scores[tracker]), color=colours[tracker], marker=marker, label=label)
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label, ylim=(0, 1.01))
    axes.margins(x=0)
    axes.grid(alpha=0.3)
    if ranked:
        axes.legend(fontsize="small")
