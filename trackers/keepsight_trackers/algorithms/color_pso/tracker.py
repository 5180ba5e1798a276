"""The swarm's search, and the four cases that steer it and the learning."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from keepsight_trackers.algorithm import Context, Sighting
from keepsight_trackers.algorithms.color_pso.colour import ColourView, SuppressedColours
from keepsight_trackers.algorithms.color_pso.shape import SIZE_STEP, ShapeFilter, resized
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters, parameter
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.filters.response import logistic
from keepsight_trackers.parts.search.drift import DriftChecked
from keepsight_trackers.parts.search.swarm import maximise
from keepsight_trackers.result import State

_TOLERANCE = 0.003
# How far the colour weight leans to the only cue that is good.
_LEAN = 0.15
_RAISED, _LOWERED = 1.5, 0.1
_SECONDS_OF_LOWERED_RATES = 0.5
# A cue that hardly varies over the swarm must not have its noise stretched to the full range.
_LEAST_RANGE = 0.3
# How much of the best particle's change in scale and in aspect is believed.
_SCALE_TRUST, _ASPECT_TRUST = 0.7, 0.3
# The widened swarm's reach in sides of the box: at first, more each second, and at most.
_WIDE_REACH, _WIDENING, _WIDEST_REACH = 1.5, 3.0, 6.0
# Responses: the least that a far box needs, and the least that is worth following while hidden.
_FOUND, _FAINT = 0.55, 0.3
_FIRST_USUAL_RESPONSE, _LEAST_USUAL_RESPONSE, _USUAL_RATE = 0.5, 0.1, 0.02
# Shares: of the filter's window that the swarm may reach, and of that reach at the start.
_REACH, _POSITION_SCATTER, _VELOCITY_SCATTER = 0.35, 0.33, 0.1
# The log-odds that the best particle is the target.
_ODDS_BIAS, _ODDS_RESPONSE, _ODDS_DISTANCE = 0.4, 3.4, -7.2


@dataclass(frozen=True)
class ColorPsoParameters(Parameters):
    particles: int = parameter(24, 4, 128, "More search more thoroughly, and take longer.")
    generations: int = parameter(10, 1, 30, "The most moves that the swarm makes in one search.")
    colour_weight: float = parameter(0.4, 0.0, 1.0, "The share of colour in the fitness.")
    colour_limit: float = parameter(0.2, 0.0, 1.0, "Colour is poor above this distance.")
    shape_limit: float = parameter(0.4, 0.0, 1.0, "Shape is poor under this share of the usual.")
    colour_rate: float = parameter(0.02, 0.0, 0.5, "Higher learns new colours sooner.")
    shape_rate: float = parameter(0.02, 0.0, 0.5, "Higher learns a new shape sooner.")
    seed: int = parameter(0, 0, 2**31 - 1, "Seeds the swarm.")


class _BestParticle(NamedTuple):
    """The best particle of one search."""

    box: Box
    particle: Floats
    distance: float
    response: float


class ColorPso(DriftChecked[ColorPsoParameters]):
    """A particle swarm that weighs background-suppressed colour against a shape filter."""

    parameter_type = ColorPsoParameters
    drift_limit = -0.6

    def __init__(self, parameters: ColorPsoParameters, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        self._random = np.random.default_rng(parameters.seed)
        self._colours = SuppressedColours(frame, box)
        self._shape = ShapeFilter(frame, box)
        self._velocity = np.zeros(4, np.float32)
        self._usual_response, self._frames_seen = _FIRST_USUAL_RESPONSE, 1

    def track(self, frame: Frame, context: Context) -> Sighting:
        parameters = self.parameters
        best = self._search(frame, context.predicted)
        if best.response <= parameters.shape_limit:
            far = self._search(frame, self._widen(frame, context))
            if far.response > max(_FOUND, best.response) and far.distance < max(
                best.distance, parameters.colour_limit
            ):
                best = far
        colour_good, shape_good = self._good_cues(best.distance, best.response)
        confidence = logistic(
            _ODDS_BIAS + _ODDS_RESPONSE * best.response + _ODDS_DISTANCE * best.distance
        )
        if not (colour_good or shape_good):
            just_hidden = context.unseen < _SECONDS_OF_LOWERED_RATES
            learn = partial(self._train, frame, best.box, _LOWERED, _LOWERED)
            box = best.box if best.response > _FAINT else context.predicted
            return Sighting(box, confidence, State.OCCLUDED, learn=learn if just_hidden else None)
        return Sighting(best.box, confidence, learn=partial(self._learn, frame, best))

    def _learn(self, frame: Frame, best: _BestParticle) -> None:
        colour_good, shape_good = self._good_cues(best.distance, best.response)
        self._train(frame, best.box, 1 if shape_good else _RAISED, 1 if colour_good else _RAISED)
        self._velocity = best.particle
        self._frames_seen += 1
        self._usual_response *= 1 + max(_USUAL_RATE, 1 / self._frames_seen) * (best.response - 1)
        self._usual_response = max(self._usual_response, _LEAST_USUAL_RESPONSE)

    def _good_cues(self, distance: float, response: float) -> tuple[bool, bool]:
        """Whether colour, and whether shape, can be trusted."""
        return distance <= self.parameters.colour_limit, response > self.parameters.shape_limit

    def _search(self, frame: Frame, box: Box) -> _BestParticle:
        """Flies the swarm over position and size near a box, on both cues."""
        across, down = (_REACH * extent for extent in self._shape.window)
        reach = np.array([across, down, SIZE_STEP, SIZE_STEP], np.float32)
        view = ColourView.around(frame, box, across, down)
        maps = self._shape.probe(frame, box) / np.float32(self._usual_response)

        def cues(particles: Floats) -> tuple[Floats, Floats]:
            return self._colours.distances(view, particles), self._shape.responses(maps, particles)

        positions = self._scatter(reach, _POSITION_SCATTER)
        # The filter's peak is too narrow for a few random particles to be sure of meeting it.
        positions[:2] = (0, 0, 0, 0), (*self._shape.strongest(maps), 0, 0)
        blend = self._blend(*cues(positions))
        velocities = self._velocity + self._scatter(reach, _VELOCITY_SCATTER)
        best = self._fly(lambda particles: blend @ cues(particles), positions, velocities, reach)
        x, y, scale, aspect = best.tolist()
        box = box.shifted(x * box.width, y * box.height)
        box = resized(box, _SCALE_TRUST * scale, _ASPECT_TRUST * aspect)
        distances, responses = cues(best[np.newaxis])
        return _BestParticle(box, best, distances.item(), responses.item())

    def _blend(self, distances: Floats, responses: Floats) -> Floats:
        """The two cues' factors in the fitness, from their values over the first generation."""
        colour_good, shape_good = self._good_cues(distances.min().item(), responses.max().item())
        share = min(max(self.parameters.colour_weight + _LEAN * (colour_good - shape_good), 0), 1)
        ranges = np.maximum(np.ptp((distances, responses), axis=1), _LEAST_RANGE)
        return np.asarray((-share, 1 - share) / ranges, np.float32)

    def _widen(self, frame: Frame, context: Context) -> Box:
        """The best box of a swarm spread far past the filter's window, and so on colour alone."""
        box = context.predicted
        radius = box.side * min(_WIDE_REACH + _WIDENING * context.unseen, _WIDEST_REACH)
        across, down = radius / box.width, radius / box.height
        reach = np.array([across, down, 0, 0], np.float32)
        view = ColourView.around(frame, box, across, down)
        spread = self._random.random((2 * self.parameters.particles, 4), np.float32)
        positions = reach * (2 * spread - 1)
        best = self._fly(
            lambda particles: -self._colours.distances(view, particles),
            positions,
            np.zeros_like(positions),
            reach,
        )
        return box.shifted(best[0] * box.width, best[1] * box.height)

    def _fly(
        self,
        fitness: Callable[[Floats], Floats],
        positions: Floats,
        velocities: Floats,
        reach: Floats,
    ) -> Floats:
        generations = self.parameters.generations
        return maximise(
            fitness, positions, velocities, reach, self._random, generations, _TOLERANCE
        ).position

    def _scatter(self, reach: Floats, share: float) -> Floats:
        noise = self._random.standard_normal((self.parameters.particles, 4), np.float32)
        return np.asarray(share * reach * noise, np.float32)

    def _train(self, frame: Frame, box: Box, colour_factor: float, shape_factor: float) -> None:
        self._colours.learn(frame, box, colour_factor * self.parameters.colour_rate)
        self._shape.learn(frame, box, shape_factor * self.parameters.shape_rate)
