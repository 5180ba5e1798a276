"""The particle filter: draw, weigh by three scores, average, update the clear patches."""

from dataclasses import dataclass

import numpy as np

from keepsight_trackers.algorithm import Context, Sighting
from keepsight_trackers.algorithms.lrrjst.particles import Pose, diffused, fanned, origin, resampled
from keepsight_trackers.algorithms.lrrjst.sampling import PATCHES, Neighbourhood
from keepsight_trackers.algorithms.lrrjst.scoring import sparse_points, texture_likeness, votes
from keepsight_trackers.algorithms.lrrjst.templates import PoseView, Templates
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters, parameter, switch
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.filters.response import logistic
from keepsight_trackers.parts.search.drift import DriftChecked
from keepsight_trackers.parts.search.prediction import cautious_prediction
from keepsight_trackers.result import State

# The Gaussian motion of the layers after the first, as a particle's six deviations.
_LATER_LAYERS = (0.05, 0.05, 0.015, 0.02, 0.008, 0.003), (0.02, 0.02, 0.015, 0.02, 0.008, 0.003)
# The first layer and each later one have this many times `particles`.
_FIRST_COUNT, _LATER_COUNT = 2.5, 0.6
# The first layer reaches this many times `motion`, and pays the Gaussian's exponent at this price.
_REACH, _DISTANCE_COST = 2.5, 0.08
# What the negatives take from a patch's similarity, and what their vote counts beside a positive's.
_NEGATIVE_SHARE, _NEGATIVE_VOTE = 0.3, 0.5
# A particle survives with this share of the most points, which then count to this power.
_LEAST_POINTS, _POINTS_POWER = 0.6, 3
_FLOOR = np.float32(1e-3)
"""Makes a score that no particle earned count for all alike."""
_SCALE_BIAS = 0.008
"""Averaged templates are smooth, and so is a smaller candidate, which they favour by this much."""
# How much of a measured change in scale, rotation, aspect and skew is believed.
_TRUST = np.array([0.7, 0.8, 0.15, 0.5], np.float32)
# Outer patches hold some background, and occluded ones something else.
_PATCH_WEIGHTS = np.outer([0.6, 1, 1, 0.6], [0.6, 1, 1, 0.6]).astype(np.float32).ravel()
_OCCLUDED_WEIGHT = np.float32(0.4)
# Hidden is over this share of patches occluded, with a match under this share of the usual.
_HIDDEN = (0.7, 0.4)
_STILL_HIDDEN = (0.3, 0.55)
_PARTLY_HIDDEN = 0.4
_FIRST_USUAL_MATCH, _LEAST_USUAL_MATCH, _USUAL_RATE = 0.8, 0.05, 0.03
_ROTATION_KEPT, _SKEW_KEPT = 0.97, 0.9
# The log-odds that the estimate is the target.
_ODDS_BIAS, _ODDS_FIRST_MATCH, _ODDS_OCCLUDED = -6, 20, -0.7


@dataclass(frozen=True)
class LrrjstParameters(Parameters):
    particles: int = parameter(160, 16, 400, "More particles are steadier, and slower.")
    motion: float = parameter(0.35, 0.05, 0.6, "The expected step, in sides of the box.")
    sparsity: float = parameter(0.12, 0.05, 0.9, "Higher codes the templates with fewer particles.")
    iterations: int = parameter(15, 1, 60, "The most ADMM iterations for a patch.")
    low_rank: float = parameter(1.2, 0.0, 4.0, "Taken off the templates' singular values.")
    learning_rate: float = parameter(0.08, 0.0, 1.0, "Higher adapts sooner, and drifts sooner.")
    occlusion_ratio: float = parameter(0.5, 0.1, 1.0, "Higher calls a patch occluded sooner.")
    negative_votes: bool = switch(True, "Whether the background counts against a particle.")
    lbp: bool = switch(True, "Whether texture counts toward a particle's weight.")
    local_update: bool = switch(True, "Whether occluded patches are left out of learning.")
    seed: int = parameter(0, 0, 2**31 - 1, "Seeds the particles.")


class Lrrjst(DriftChecked[LrrjstParameters]):
    """An affine particle filter that codes low-rank templates jointly by its candidates."""

    parameter_type = LrrjstParameters
    detail = 48

    def __init__(self, parameters: LrrjstParameters, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        self._random = np.random.default_rng(parameters.seed)
        self._pose = Pose(box)
        self._cloud = origin()
        around = Neighbourhood(frame, self._pose, 1.0)
        self._templates = Templates(PoseView.of(frame, around, self._pose, origin()[0]))
        self._templates.draw_negatives(around, box, origin(), self._random)
        self._occluded = np.zeros(PATCHES, np.bool_)
        self._match, self._usual_match, self._frames_seen = 1.0, _FIRST_USUAL_MATCH, 1

    def track(self, frame: Frame, context: Context) -> Sighting:
        parameters, templates = self.parameters, self._templates
        box = cautious_prediction(context)
        # A slow pull upright keeps errors of rotation and skew from adding up.
        pose = Pose(box, _ROTATION_KEPT * self._pose.rotation, _SKEW_KEPT * self._pose.skew)
        widening = 2 if context.unseen else 1
        around = Neighbourhood(frame, pose, _REACH * widening * parameters.motion)
        positives = templates.low_rank(parameters.low_rank)
        particles, weights = self._filter(around, pose.box, positives, widening)
        estimate = weights @ particles
        cloud = resampled(particles, weights, parameters.particles, self._random) - estimate
        estimate[2] += _SCALE_BIAS
        estimate[2:] *= _TRUST * self._match**2

        seen = PoseView.of(frame, around, pose, estimate)
        occluded = templates.occluded(seen, parameters.occlusion_ratio)
        share = float(occluded.mean())
        match = self._match_with(_consensus(positives), seen)
        relative = match / self._usual_match
        # A box that has drifted still matches what was learned since, but not the first template.
        first_match = self._match_with(templates.positives[:, 0], seen)
        confidence = logistic(_ODDS_FIRST_MATCH * first_match + _ODDS_OCCLUDED * share + _ODDS_BIAS)
        most_occluded, least_match = _STILL_HIDDEN if context.unseen else _HIDDEN
        if share > most_occluded and relative < least_match:
            return Sighting(context.predicted, confidence, State.OCCLUDED)
        moved = pose.moved(estimate)

        def learn() -> None:
            self._occluded = occluded & parameters.local_update
            templates.learn(seen, self._occluded, parameters.learning_rate)
            templates.draw_negatives(around, pose.box, estimate, self._random)
            self._pose, self._cloud, self._match = moved, cloud, match
            self._frames_seen += 1
            rate = max(_USUAL_RATE, 1 / self._frames_seen)
            self._usual_match += rate * (max(match, _LEAST_USUAL_MATCH) - self._usual_match)

        state = State.PARTIALLY_OCCLUDED if share > _PARTLY_HIDDEN else State.TRACKING
        return Sighting(moved.box, confidence, state, learn=learn)

    def correct(self, frame: Frame, box: Box) -> None:
        super().correct(frame, box)
        self._pose, self._cloud = Pose(box), origin()
        self._occluded[:] = False

    def _filter(
        self, around: Neighbourhood, box: Box, positives: Floats, widening: int
    ) -> tuple[Floats, Floats]:
        """Draws, weighs and resamples in three ever finer layers, and returns the last."""
        count, random = self.parameters.particles, self._random
        motion = widening * self.parameters.motion
        shifts = fanned(int(_FIRST_COUNT * count * widening**2), _REACH * motion, box, random)
        particles = self._cloud[random.integers(len(self._cloud), size=len(shifts))] + shifts
        particles, weights = self._weigh(around, particles, positives, motion)
        for spread in _LATER_LAYERS:
            particles = resampled(particles, weights, int(_LATER_COUNT * count), random)
            particles = diffused(particles, spread, box, random)
            particles, weights = self._weigh(around, particles, positives, motion)
        return particles, weights

    def _weigh(
        self, around: Neighbourhood, particles: Floats, positives: Floats, motion: float
    ) -> tuple[Floats, Floats]:
        """The particles that survive the sparse score, and their weights from all three."""
        candidates = around.patches(particles)
        points = self._prior(particles, motion) * (self._points(candidates, positives) + _FLOOR)
        survivors = points >= _LEAST_POINTS * points.max()
        particles, candidates = particles[survivors], candidates[:, survivors]
        weights = points[survivors] ** _POINTS_POWER * self._support(candidates, positives)
        if self.parameters.lbp:
            greys = self._templates.greys
            template = greys[self._random.integers(len(greys))]
            weights *= texture_likeness(around.greys(particles), template)
        return particles, weights / weights.sum()

    @staticmethod
    def _prior(particles: Floats, motion: float) -> Floats:
        """The Gaussian motion, as a weight on shifts that were drawn evenly."""
        prior: Floats = np.exp(-_DISTANCE_COST / motion**2 * (particles[:, :2] ** 2).sum(axis=1))
        return prior

    def _similarity(self, candidates: Floats, positives: Floats) -> Floats:
        """By patch and particle, the cosine with the positives, less some of the negatives'."""
        pattern = _consensus(positives)
        if self.parameters.negative_votes:
            pattern -= _NEGATIVE_SHARE * self._templates.negatives.mean(axis=1)
        return (candidates @ pattern[..., np.newaxis])[..., 0]

    def _points(self, candidates: Floats, positives: Floats) -> Floats:
        parameters, similarity = self.parameters, self._similarity(candidates, positives)
        return self._worth @ sparse_points(
            candidates, positives, similarity, parameters.sparsity, parameters.iterations
        )

    def _support(self, candidates: Floats, positives: Floats) -> Floats:
        """Each particle's votes, plus their mean: one without a vote is not ruled out."""
        support = votes(candidates, positives, self._worth)
        if self.parameters.negative_votes:
            support -= _NEGATIVE_VOTE * votes(candidates, self._templates.negatives, self._worth)
        floored: Floats = np.maximum(support, _FLOOR)
        return floored + np.float32(floored.mean())

    @property
    def _worth(self) -> Floats:
        """What each patch's point or vote counts for."""
        return np.where(self._occluded, _OCCLUDED_WEIGHT * _PATCH_WEIGHTS, _PATCH_WEIGHTS)

    def _match_with(self, template: Floats, seen: PoseView) -> float:
        return float(np.average((template * seen.patches).sum(axis=1), weights=self._worth))


def _consensus(positives: Floats) -> Floats:
    """The mean template, scaled so that its patches are of unit length on average."""
    mean: Floats = positives.mean(axis=1)
    return mean / np.float32(np.sqrt(np.vdot(mean, mean) / PATCHES + 1e-6))
