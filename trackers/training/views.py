"""Makes three views of a subject: when it was first boxed, a moment ago, and now."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Doubles, Pixels
from keepsight_trackers.parts.network.layout import (
    CONTEXT,
    CROP,
    FOREGROUND_CELLS,
    GREY,
    crop_region,
)
from training.camera_effects import Look, filmed, measured_foreground, streak_kernel
from training.canvas import Canvas, object_points
from training.drift import NO_DRIFT, Drift
from training.geometry import Jitter, Warp, bounds, outline, pose
from training.ground import Ground
from training.look_alikes import CutOuts, coloured_like
from training.sources import Source, Subject, pick

_EXACT, _CLOSE, _FAR = Jitter(0.01, 0.03, 0.02), Jitter(0.04, 0.1, 0.07), Jitter(0.16, 0.22, 0.14)
_WILD = Jitter(0.2, 0.28, 0.28)
_JITTER_SHARES = {_CLOSE: 0.55, _FAR: 0.35, _WILD: 0.1}
_TUMBLING_SHARE, _TUMBLING = 0.15, 3.5
"""How often an object turns and folds quickly, and by how many times the usual amount."""
_CAMOUFLAGE_SHARE, _CLUTTER_SHARE, _SAME_GROUND_SHARE = 0.4, 0.25, 0.35
_FORESHORTENED_SHARE, _STREAKED_SHARE = 0.2, 0.07
_PART_SHARE, _LOOSE_BOX_SHARE = 0.13, 0.4
_SMALLEST_PART = 14
_CUT_OUT_SHARE, _FIXED_CAMERA_SHARE, _PARKED_SHARE = 0.9, 0.45, 0.2
_SAME_SHAPE_SHARE, _SAME_COLOURS_SHARE = 0.7, 0.5
_CHANGED_SHARE = 0.25
"""How often the first view is from long ago, in other light and at another distance."""
_NEW_DRIFT_SHARE = 0.45
_YOUNG_SHARE = 0.22
"""How often it is from a moment ago, when the scenery in the box still matches as well."""
_SLIP = 4.0, 24.0
"""In pixels of the crop, how far a cut-out moves against its ground."""
_CLEARLY_VISIBLE = 0.75
_RECENT_SECONDS = 0.7


class Hazards(NamedTuple):
    """The chance of each thing that may befall a view."""

    absent: float
    behind: float
    in_front: float
    obstacle: float
    edge: float
    streak: float = 0.0
    least_shown: float = 0.1
    """Not a chance: the least share of the object that the picture's edge leaves."""


_FIRST = Hazards(absent=0, behind=0.2, in_front=0.04, obstacle=0.02, edge=0.07, least_shown=0.4)
_RECENT = Hazards(absent=0, behind=0.3, in_front=0.16, obstacle=0.06, edge=0.04)
_CURRENT = Hazards(
    absent=0.07, behind=0.35, in_front=0.34, obstacle=0.12, edge=0.07, streak=_STREAKED_SHARE
)


class View(NamedTuple):
    picture: Pixels
    foreground: Pixels | None
    objects: dict[str, tuple[Box, float]]
    """The box and the visible share of each subject in the crop."""
    drift: Drift


@dataclass(frozen=True)
class Props:
    """What views are dressed with."""

    cut_outs: CutOuts
    grounds: Sequence[Source]


class Actor:
    """A subject, with the way that its box is drawn, which is the same in all its views."""

    def __init__(self, subject: Subject, random: Generator) -> None:
        self.subject = subject
        self.from_still = len(subject.sources) == 1
        self._corners = np.array([[0.0, 0.0], [1.0, 1.0]])
        self.is_part = self.from_still and random.random() < _PART_SHARE and self._cut_part(random)
        if not self.is_part and random.random() < _LOOSE_BOX_SHARE:
            self._corners += random.normal([[-0.02], [0.02]], 0.05, (2, 2))

    def points(self, source: Source) -> Doubles:
        """Points whose bounds are the box, in any pose."""
        points = outline(source.box) if self.is_part else object_points(source)
        origin, size = np.array(source.box[:2]), np.array(source.box[2:])
        low, high = self._corners
        return np.asarray(origin + low * size + (points - origin) * (high - low))

    def sources(self, young: bool, random: Generator) -> tuple[Source, Source, Source]:
        sources = self.subject.sources
        clear = [source for source in sources if source.visibility >= _CLEARLY_VISIBLE] or sources
        current = pick(sources, random)

        def nearby() -> Source:
            then = current.time + random.laplace(0, _RECENT_SECONDS)  # Played either way.
            return min(clear, key=lambda source: abs(source.time - then))

        return nearby() if young else pick(clear, random), nearby(), current

    def _cut_part(self, random: Generator) -> bool:
        """Boxes only a part, as users box a face. Half of the parts are at the object's top."""
        source = self.subject.sources[0]
        side = source.box.side * random.uniform(0.25, 0.6)
        size = (side * np.exp(random.normal(0, 0.2, 2)) / source.box[2:]).clip(0, 1)
        low = random.random(2) * (1 - size) * (1, random.random() < 0.5)
        x, y = (source.box[:2] + (low + size / 2) * source.box[2:]).astype(int)
        on_object = source.mask is None or source.mask[y : y + 1, x : x + 1].any()
        if side < _SMALLEST_PART or not on_object:
            return False
        self._corners = np.array([low, low + size])
        return True


class Shoot:
    """Films one actor, with a look-alike who may walk into the picture."""

    def __init__(
        self, actor: Actor, double: Actor, look: Look, props: Props, random: Generator
    ) -> None:
        self._actor, self._double, self._look = actor, double, look
        self._props, self._random = props, random
        self._masked = actor.subject.sources[0].mask is not None
        self._cut_out = self._masked and random.random() < _CUT_OUT_SHARE
        self._fixed_camera = random.random() < (_FIXED_CAMERA_SHARE if self._cut_out else 0.75)
        self._slip = np.exp(random.uniform(*np.log(_SLIP)))

    def views(self, mirrored: bool, tilt: float) -> tuple[View, View, View]:
        random = self._random
        young = random.random() < _YOUNG_SHARE
        first, recent, current = self._actor.sources(young, random)
        ground = self._any_ground()
        if self._cut_out and random.random() < _CAMOUFLAGE_SHARE:
            ground = ground.camouflaging(first, random)
        if self._cut_out and random.random() < _CLUTTER_SHARE:
            ground = ground.cluttered(random)
        lively = self._masked or not self._actor.from_still
        turn = random.normal(0, 0.8 if random.random() < 0.2 else 0.12) if lively else 0.0
        turn *= 1 if self._masked else 0.3
        turned_round = random.random() < (0.35 if self._actor.from_still else 0.15)
        stretch = 0.17 if self._actor.from_still else 0.05
        foreshortening = 1 + (random.random() < _FORESHORTENED_SHARE)
        then = pose(random, tilt + turn, stretch * foreshortening, mirrored != turned_round)
        lately = pose(random, tilt, stretch / 2, mirrored)
        haste = _TUMBLING if random.random() < _TUMBLING_SHARE else 1
        spin = random.normal(0, 0.09 if self._masked else 0.02) * haste
        now = pose(random, spin, stretch / 2 * haste**0.7, False)
        drift = Drift.drawn(random)
        earlier_drift = NO_DRIFT if random.random() < _NEW_DRIFT_SHARE else drift
        change = 1.7 if random.random() < _CHANGED_SHARE else 0.9
        first_ground = ground if random.random() < _SAME_GROUND_SHARE else self._any_ground()
        if young:
            then, first_ground, change = pose(random, 0, stretch / 2, False) @ lately, ground, 0.2
        return (
            self._view(first, then, _EXACT, first_ground, _FIRST, change, NO_DRIFT),
            self._view(recent, lately, self._jitter(), ground, _RECENT, 0.35, earlier_drift),
            self._view(current, now @ lately, self._jitter(), ground, _CURRENT, 0.5, drift),
        )

    @cached_property
    def _wall(self) -> Ground:
        return self._any_ground()

    def _any_ground(self) -> Ground:
        return Ground.of(pick(self._props.grounds, self._random), self._random)

    def _jitter(self) -> Jitter:
        shares = list(_JITTER_SHARES.values())
        return list(_JITTER_SHARES)[self._random.choice(len(shares), p=shares)]

    def _view(
        self,
        source: Source,
        posed: Doubles,
        jitter: Jitter,
        ground: Ground,
        hazards: Hazards,
        light_change: float,
        drift: Drift,
    ) -> View:
        random, actor = self._random, self._actor
        absent = random.random() < hazards.absent
        if absent and actor.subject.surroundings:
            source = pick(actor.subject.surroundings, random)
        points = actor.points(source)
        region = crop_region(jitter.applied(drift.applied(bounds(points @ posed.T)), random))
        warp = Warp(posed, region, 0.14 if actor.from_still else 0.03, random)
        box = bounds(warp.points(points))

        slip = random.normal(0, self._slip, 2)
        ground = ground.window(box.centre + slip, CONTEXT * source.box.side / np.array(region[2:]))
        canvas = Canvas(ground.picture)
        if self._cut_out:
            while random.random() < hazards.behind:
                self._add_passer_by(canvas, box, 0.8)
            if not absent:
                streak = streak_kernel(random) if random.random() < hazards.streak else None
                canvas.lay(source, warp, random.random() > _PARKED_SHARE, streak)
        elif not absent or source.visibility == 0:
            if not actor.from_still or random.random() < 0.3:
                canvas.picture = np.full((CROP, CROP, 3), GREY, np.uint8)
            canvas.picture = warp.picture(source.picture, canvas.picture)
            for name, (place, visibility) in source.others.items():
                if name == self._double.subject.name:
                    canvas.objects[name] = bounds(warp.points(outline(place))), visibility
        if not absent:
            canvas.objects[actor.subject.name] = box, source.visibility
        if ground.clutter is not None:
            canvas.lay_scenery(ground.picture, ground.clutter)
        if drift.walled_edge is not None:
            canvas.lay_wall(self._wall.piece(random), drift.applied(box), drift.walled_edge)
        self._add_occluders(canvas, box, hazards)
        if random.random() < hazards.edge:
            cut_off = canvas.cut_at_edge(box, hazards.least_shown, random)
            # A user draws only what is in the picture, and means the whole object.
            drift = cut_off if hazards is _FIRST else drift

        change = light_change * (1 if actor.from_still else 0.7)
        picture = canvas.finished(filmed(canvas.picture, self._look, change, random))
        return View(picture, self._foreground(canvas, source, warp), canvas.objects, drift)

    def _add_occluders(self, canvas: Canvas, box: Box, hazards: Hazards) -> None:
        random = self._random
        if random.random() < hazards.in_front:
            self._add_passer_by(canvas, box, 0.55)
        if random.random() < hazards.obstacle:
            canvas.lay_obstacle(self._any_ground().piece(random), box, random)

    def _add_passer_by(self, canvas: Canvas, box: Box, spread: float) -> None:
        random, double = self._random, self._double
        source, name = double.subject.sources[0], double.subject.name
        can_enter = source.mask is not None and not double.is_part and name not in canvas.objects
        if can_enter and random.random() < 0.65:
            place = canvas.lay_near(source, double.points(source), box, spread, random)
            canvas.objects[name] = place, 1.0
        elif self._props.cut_outs:
            extra, model = self._props.cut_outs.any(random), self._actor.subject.sources[0]
            if random.random() < _SAME_SHAPE_SHARE:
                extra = self._props.cut_outs.shaped_like(model, random)
            if random.random() < _SAME_COLOURS_SHARE:
                extra = coloured_like(extra, model, random)
            canvas.lay_near(extra, object_points(extra), box, spread, random)

    def _foreground(self, canvas: Canvas, source: Source, warp: Warp) -> Pixels | None:
        if self._fixed_camera and self._cut_out:
            return measured_foreground(canvas.movers, self._random)
        if self._fixed_camera and source.foreground is not None:
            movers = np.maximum(warp.picture(source.foreground), canvas.movers)
            return np.asarray(cv2.resize(movers, (FOREGROUND_CELLS, FOREGROUND_CELLS)), np.uint8)
        return None
