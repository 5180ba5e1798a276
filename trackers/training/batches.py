"""Draws batches of views, with the questions that the head is asked about them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from keepsight_trackers.box import Box
from keepsight_trackers.parts.network.layout import CROP, FOREGROUND_CELLS
from training.camera_effects import Look
from training.canvas import in_view
from training.geometry import Jitter
from training.look_alikes import CutOuts, coloured_like, in_dark_clothes
from training.sources import Subject, pick
from training.views import Actor, Props, Shoot, View

_PAIRS, VIEWS = 8, 3
"""A batch has this many pairs of look-alikes, and three views of each subject."""

_WALKER_SHARE, _WALKER_SLIMNESS, _DARK_CLOTHES_SHARE = 0.2, 1.9, 0.5
_SAME_COLOURS_SHARE = 0.55
_CLIP_SHARE = 0.4
_MASKED_SHARE = 0.91
_CROWD_POWER = -0.5
"""A clip of many targets is drawn more often than a clip of one, but not in proportion."""
_TEMPLATE_ERROR = Jitter(0.012, 0.04, 0.03)
_NO_RECENT_SHARE, _WRONG_RECENT_SHARE, _OUTDATED_FIRST_SHARE = 0.12, 0.05, 0.1
_LEAST_VISIBLE, _LEAST_REMEMBERED = 0.25, 0.35
_FRESHNESS = 0.4, 1.6
"""Is capped at 1. A tracker's recent template is a running mean that began as the first."""
_NOWHERE = Box(0.3 * CROP, 0.3 * CROP, 0.4 * CROP, 0.4 * CROP)


class Batch(NamedTuple):
    """Boxes are corners in shares of the crop. Each question is one run of the head."""

    pictures: Tensor
    """Bytes, which are a quarter as much to hand over from a worker."""
    foreground: Tensor
    subject_boxes: Tensor
    """Of each view's own subject, slightly off, as a tracker's boxes are."""
    subject_visibility: Tensor
    template_boxes: Tensor
    """The same boxes, with the view's drift."""
    searched: Tensor
    """The view that each question is about."""
    templates: Tensor
    """The views that give each question's first and recent template."""
    freshness: Tensor
    """The share of each recent template that is its own view. The rest is the first view."""
    boxes: Tensor
    """What each question should locate: the target, or failing that another object."""
    visibility: Tensor
    target_boxes: Tensor
    target_visibility: Tensor


class Sampler:
    def __init__(self, tracked: Sequence[Subject], stills: Sequence[Subject]) -> None:
        self._tracked = tracked
        self._masked = [still for still in stills if still.sources[0].mask is not None]
        self._boxed = [still for still in stills if still.sources[0].mask is None]
        self._walkers = [still for still in self._masked if _is_walker(still)]
        self._families: dict[tuple[str, bool], list[Subject]] = defaultdict(list)
        for subject in (*tracked, *stills):
            self._families[_family(subject)].append(subject)
        weights = np.array([len(self._families[_family(s)]) ** _CROWD_POWER for s in tracked])
        self._tracked_shares = weights / weights.sum()
        places = [place for subject in tracked for place in subject.surroundings]
        places += [still.sources[0] for still in stills[::2]]
        cut_outs = CutOuts([still.sources[0] for still in self._masked])
        self._props = Props(cut_outs, places or [subject.sources[0] for subject in tracked])

    def batch(self, random: Generator) -> Batch:
        views: list[View] = []
        names: list[str] = []
        for _ in range(_PAIRS):
            actors = [Actor(subject, random) for subject in self._look_alikes(random)]
            look, mirrored = Look.drawn(random, actors[0].from_still), random.random() < 0.5
            # Seen from above, people and cars lie at any angle.
            overhead = actors[0].subject.sources[0].mask is not None and random.random() < 0.2
            tilt = random.uniform(-np.pi, np.pi) if overhead else 0.0
            for actor, double in (actors, actors[::-1]):
                views += Shoot(actor, double, look, self._props, random).views(mirrored, tilt)
                names += [actor.subject.name] * VIEWS
        return _assembled(views, names, random)

    def _look_alikes(self, random: Generator) -> tuple[Subject, Subject]:
        if len(self._walkers) > 1 and random.random() < _WALKER_SHARE:
            pair = (self._walkers[i] for i in random.choice(len(self._walkers), 2, replace=False))
            subject, double = pair
            if random.random() < _DARK_CLOTHES_SHARE:
                subject = replace(subject, sources=[in_dark_clothes(subject.sources[0], random)])
        else:
            subject, double = self._relatives(random)
        if double.sources[0].mask is not None and random.random() < _SAME_COLOURS_SHARE:
            recoloured = coloured_like(double.sources[0], subject.sources[0], random)
            double = replace(double, sources=[recoloured])
        return subject, double

    def _relatives(self, random: Generator) -> tuple[Subject, Subject]:
        stills = self._masked if random.random() < _MASKED_SHARE else self._boxed
        pool = stills or self._masked or self._boxed
        if pool and (random.random() > _CLIP_SHARE or not self._tracked):
            subject = pick(pool, random)
        else:
            subject = self._tracked[random.choice(len(self._tracked), p=self._tracked_shares)]
        for candidates in (self._families[_family(subject)], self._tracked, pool):
            if candidates and (double := pick(candidates, random)) is not subject:
                return subject, double
        return self._relatives(random)


def _is_walker(still: Subject) -> bool:
    box = still.sources[0].box
    return still.family == "person" and box.height > _WALKER_SLIMNESS * box.width


def _family(subject: Subject) -> tuple[str, bool]:
    return subject.family, subject.sources[0].mask is None


def _assembled(views: list[View], names: list[str], random: Generator) -> Batch:
    own = [view.objects.get(name, (_NOWHERE, 0.0)) for view, name in zip(views, names, strict=True)]
    questions = []
    for first in range(0, len(views), VIEWS):
        recent, current = first + 1, first + 2
        double = (first // VIEWS ^ 1) * VIEWS
        chance = random.random()
        remembered = (
            recent if own[recent][1] > _LEAST_REMEMBERED and chance > _NO_RECENT_SHARE else first
        )
        # A tracker that has slipped remembers the wrong object, and must still trust the first.
        slipped = double + 1 if chance > 1 - _WRONG_RECENT_SHARE else remembered
        earlier = current if own[current][1] > 0.7 and random.random() < 0.4 else first
        # A target that has turned or changed is like its first view only in a general way.
        outdated = slipped == recent and random.random() < _OUTDATED_FIRST_SHARE
        questions += [
            (current, double if outdated else first, slipped),
            (recent, first, earlier),
            (double + 2, first, slipped),
        ]
    targets = [
        _sighted(views[view], name) for (view, *_), name in zip(questions, names, strict=True)
    ]
    located = [
        target if target[1] > _LEAST_VISIBLE else _most_visible(views[view])
        for target, (view, _, _) in zip(targets, questions, strict=True)
    ]
    unknown = np.full((FOREGROUND_CELLS, FOREGROUND_CELLS), 128, np.uint8)
    foreground = np.stack([unknown if v.foreground is None else v.foreground for v in views])
    indices = torch.tensor(questions)
    rough = [(_TEMPLATE_ERROR.applied(box, random), seen) for box, seen in own]
    drifted = [(view.drift.applied(box), 0.0) for view, (box, _) in zip(views, rough, strict=True)]
    return Batch(
        torch.from_numpy(np.stack([view.picture for view in views])),
        torch.from_numpy(foreground)[:, None] / 128 - 1,
        *_tensors(rough),
        _tensors(drifted)[0],
        indices[:, 0],
        indices[:, 1:],
        torch.from_numpy(random.uniform(*_FRESHNESS, len(questions)).clip(max=1)).float(),
        *_tensors(located),
        *_tensors(targets),
    )


def _sighted(view: View, name: str) -> tuple[Box, float]:
    box, visibility = view.objects.get(name, (_NOWHERE, 0.0))
    return box, visibility * in_view(box)


def _most_visible(view: View) -> tuple[Box, float]:
    sighted = (_sighted(view, name) for name in view.objects)
    return max(sighted, key=lambda label: label[1], default=(_NOWHERE, 0.0))


def _tensors(labels: list[tuple[Box, float]]) -> tuple[Tensor, Tensor]:
    corners = [(x, y, x + width, y + height) for (x, y, width, height), _ in labels]
    visibility = [float(seen) for _, seen in labels]
    return torch.tensor(corners, dtype=torch.float32) / CROP, torch.tensor(visibility)
