"""All that sentry has learned of how its target looks, and the candidates that this finds."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from keepsight_trackers.algorithms.sentry import judge, likeness, maps
from keepsight_trackers.algorithms.sentry.window import (
    COLOUR_BITS,
    FINE,
    GRID,
    Cells,
    Window,
)
from keepsight_trackers.arrays import Floats
from keepsight_trackers.box import Box
from keepsight_trackers.parts.features.histogram import ColourModel
from keepsight_trackers.parts.filters.correlation import blend, gaussian_label
from keepsight_trackers.parts.filters.masked_filter import train
from keepsight_trackers.parts.filters.response import Peak, find_peak
from keepsight_trackers.runtime.snapshot import Stateful

_LABEL_WIDTH = 0.07
_UNKNOWN_COLOUR = 0.3
_FOREGROUND_WEIGHT = 0.2
_LEAST_PROMINENCE = 0.12
_FIRST_PROMINENCE = 0.5
_SECOND_PEAK = 0.5
# Rates are for one frame at 30 fps.
_INERTIA = 30.0
_SLOW_RATE = 0.015
_COLOUR_RATE = 0.02
_VIEW_RATE = 0.008
_PALETTE_RATE = 0.003
_USUAL_RATE = 0.015

_ROW_PHASES = (-1j * np.pi * np.fft.fftfreq(GRID)[:, np.newaxis]).astype(np.complex64)
_COLUMN_PHASES = (-1j * np.pi * np.fft.rfftfreq(GRID)).astype(np.complex64)


@dataclass(frozen=True)
class Outlook:
    """How to weigh a window's responses. Spreads are in sides of the box."""

    slow_share: float
    spread: float
    pull: float = 0.0
    """A bonus for the very middle, for when motion tells look-alikes apart best."""
    pull_spread: float = 0.0


@dataclass
class Candidate:
    box: Box
    window: Window
    peak: Peak
    runner_up: bool
    view: Floats
    palette: Floats
    cues: judge.Cues
    inputs: list[float]
    """What the judge was given."""
    likeness: float
    """The log-odds that this is the target, from its look."""
    foreground: float
    """From -1, for empty scenery, to 0, for something that stands out or a camera that moves."""
    inside: float
    isolation: float
    """How much more foreground there is inside the box than around it."""
    lopsided: bool
    """One half is the target's, and another is not."""
    score: float = 0.0
    """The likeness, less what its place counts against it."""


class Appearance(Stateful):
    """A fast filter follows the target; a slow one, colours and a view remember who it is."""

    def __init__(self, window: Window, cells: Cells, colour_weight: float) -> None:
        self.cells = cells
        self.colour = ColourModel(COLOUR_BITS)
        self.colour.learn(window.bins, *maps.object_and_surround(0, 0, *cells), 1.0)
        self.age = 0.0
        self.prominence = _FIRST_PROMINENCE
        """How much of the box has lately stood out from a fixed camera's scenery."""
        self._colour_weight = colour_weight
        self._first_inside = max(window.box.share_inside(window.bounds), 0.01)
        self._side = math.sqrt(cells[0] * cells[1])
        self._support = 2 * round(cells[0] * 0.475), 2 * round(cells[1] * 0.475)
        self._label = gaussian_label((GRID, GRID), _LABEL_WIDTH * self._side)
        self._fast = np.zeros_like(window.spectrum)
        for inertia in (0, 15, 15, 15):
            self._fast_taps = train(
                self._fast, window.spectrum, self._label, self._support, inertia
            )
        self._slow, self._slow_taps = self._fast.copy(), self._fast_taps.copy()
        colour, _ = self._pixel_scores(window)
        self._view = likeness.view_at(window.features, 0, 0, round(cells[0]), round(cells[1]))
        self._palette = likeness.halves_histogram(window.bins, _likely(colour, None), 0, 0, *cells)
        contrast = self._contrast(colour, Peak(0, 0, 0))
        self.usual = judge.Cues(-0.4, -0.4, 0.45, contrast, 0.8, 2.0)

    def examine(self, window: Window, outlook: Outlook) -> list[Candidate]:
        """The window's best place and, if it comes close, the next best."""
        fast, slow = window.respond(self._fast), window.respond(self._slow)
        colour, foreground = self._pixel_scores(window)
        pixels = colour * np.float32(self._colour_weight)
        if foreground is not None:
            pixels += foreground * np.float32(_FOREGROUND_WEIGHT)
        total = maps.box_means(pixels, 0.9 * self.cells[0], 0.9 * self.cells[1])
        total += cv2.addWeighted(fast, 1 - outlook.slow_share, slow, outlook.slow_share, 0)
        total *= maps.bell(round(2 * self._side * outlook.spread))
        if outlook.pull:
            total += np.float32(outlook.pull) * maps.bell(
                round(2 * self._side * outlook.pull_spread)
            )
        first = find_peak(total)
        reach = round(1.1 * self.cells[1]), round(1.1 * self.cells[0])
        cv2.ellipse(total, _point(first)[::-1], reach, 0, 0, 360, (0,), -1)
        second = find_peak(total)
        scene = window, fast, slow, colour, foreground, _likely(colour, foreground)
        found = [self._candidate(first, second, *scene)]
        if second.height > _SECOND_PEAK * first.height:
            found.append(self._candidate(second, first, *scene))
        return found

    def follow(self, window: Window, peak: Peak, amount: float) -> None:
        """Trains the fast filter; `amount` is how many frames' worth to learn."""
        shift = np.exp(_ROW_PHASES * peak.dy) * np.exp(_COLUMN_PHASES * peak.dx)
        label, inertia = self._label * shift, _INERTIA / amount
        self._fast_taps = train(self._fast, window.spectrum, label, self._support, inertia)

    def remember(self, seen: Candidate, likely: float, certain: float) -> None:
        """Learns colours by the amount `likely`, and the target's identity by `certain`."""
        window, youth = seen.window, 1 / (1 + 3 * self.age)
        inside, outside = maps.object_and_surround(seen.peak.dx, seen.peak.dy, *self.cells)
        if window.foreground is not None:
            share = float(np.vdot(inside, window.foreground) / (255 * inside.sum() + 1e-6))
            rate = 0.15 * youth**2 + (0.03 if share > self.prominence else 0.004)
            self.prominence += min(rate * likely, 1) * (
                max(share, _LEAST_PROMINENCE) - self.prominence
            )
            inside *= window.foreground + np.float32(12)
        self.colour.learn(window.bins, inside, outside, min(_COLOUR_RATE * likely, 1))
        blend(self._slow, self._fast, min(_SLOW_RATE * certain, 1))
        blend(self._slow_taps, self._fast_taps, min(_SLOW_RATE * certain, 1))
        blend(self._view, seen.view, min(_VIEW_RATE * max(1, 4 * youth) * certain, 1))
        blend(self._palette, seen.palette, min(_PALETTE_RATE * max(1, 4 * youth) * certain, 1))
        rate = min(_USUAL_RATE * max(1, 8 * youth) * likely, 1)
        pairs = zip(self.usual, seen.cues, strict=True)
        self.usual = judge.Cues(*(old + rate * (new - old) for old, new in pairs))

    def roll_back(self) -> None:
        """Unlearns most of what the fast filter has picked up while on the wrong object."""
        blend(self._fast, self._slow, 0.7)

    def inside(self, window: Window, box: Box) -> float:
        """How much of the box is in the picture, against how much of the first box was."""
        return min(box.share_inside(window.bounds) / self._first_inside, 1.0)

    def filter_taps(self) -> Floats:
        return np.float32(0.5) * (self._fast_taps + self._slow_taps)

    def _pixel_scores(self, window: Window) -> tuple[Floats, Floats | None]:
        colour = self.colour.score(window.bins, 1e-4, _UNKNOWN_COLOUR)
        maps.fill_outside(colour, _UNKNOWN_COLOUR, *window.picture)
        if window.foreground is None:
            return colour, None
        foreground = window.foreground * np.float32(1 / 255)
        maps.fill_outside(foreground, 0, *window.picture)
        return colour, foreground

    def _contrast(self, values: Floats, peak: Peak) -> float:
        rows, columns = self.cells
        inner = maps.mean_under(values, peak.dx, peak.dy, 0.9 * rows, 0.9 * columns)
        return inner - maps.mean_under(values, peak.dx, peak.dy, 1.8 * rows, 1.8 * columns)

    def _candidate(
        self,
        peak: Peak,
        other: Peak,
        window: Window,
        fast: Floats,
        slow: Floats,
        colour: Floats,
        foreground: Floats | None,
        likely: Floats,
    ) -> Candidate:
        dx, dy, _ = peak
        view = likeness.view_at(window.features, dx, dy, *self._view.shape[:2])
        palette = likeness.halves_histogram(window.bins, likely, dx, dy, *self.cells)
        shape, worst_half, best_half = likeness.compare_views(view, self._view)
        cues = judge.Cues(
            fast_peak=math.log(max(fast.item(_point(peak)), 0) + 0.1),
            slow_peak=math.log(max(slow.item(_point(peak)), 0) + 0.1),
            margin=slow.item(_point(peak)) - slow.item(_point(other)),
            contrast=self._contrast(colour, peak),
            shape=shape,
            palette=-math.log(1.05 - likeness.overlap(palette, self._palette)),
        )
        standing_out = isolation = 0.0
        if foreground is not None:
            share = maps.mean_under(foreground, dx, dy, 0.7 * self.cells[0], 0.7 * self.cells[1])
            standing_out = min(share / (0.8 * self.prominence) - 1, 0.0)
            isolation = self._contrast(foreground, peak)
        inside = self.inside(window, window.box_at(dx, dy))
        inputs = judge.identity_inputs(cues, self.usual, standing_out, inside, self.age)
        lopsided = worst_half < 0.6 * self.usual.shape and best_half > worst_half + 0.25
        return Candidate(
            window.box_at(dx, dy),
            window,
            peak,
            peak.height < other.height,
            view,
            palette,
            cues,
            inputs,
            judge.identity(inputs),
            standing_out,
            inside,
            isolation,
            lopsided,
        )


def _likely(colour: Floats, foreground: Floats | None) -> Floats:
    """How far each point seems to be the target's, never quite zero."""
    likely = colour + np.float32(0.2)
    return likely if foreground is None else likely * (foreground + np.float32(0.05))


def _point(peak: Peak) -> tuple[int, int]:
    """The row and column of a peak."""
    row, column = round(GRID + peak.dy), round(GRID + peak.dx)
    return min(max(row, 0), FINE - 1), min(max(column, 0), FINE - 1)
