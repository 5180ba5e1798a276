"""The particle filter: draw, score three ways, average, update the clear patches."""

from dataclasses import dataclass

import numpy as np

from keepsight_trackers.algorithm import Algorithm, Context, Sighting
from keepsight_trackers.algorithms.lrrjst.particles import Pose, diffused, fanned, origin, resampled
from keepsight_trackers.algorithms.lrrjst.sampling import PATCHES, Neighbourhood
from keepsight_trackers.algorithms.lrrjst.scoring import sparse_points, texture_likeness, votes
from keepsight_trackers.algorithms.lrrjst.templates import PoseView, Templates
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters, parameter, switch
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.filters.response import logistic
from keepsight_trackers.parts.search.prediction import cautious_prediction
from keepsight_trackers.result import State

# The Gaussian motion of the layers after the first, as a particle's six deviations.
_COARSE = (0.05, 0.05, 0.015, 0.02, 0.008, 0.003)
_FINE = (0.02, 0.02, 0.015, 0.02, 0.008, 0.003)
# The first layer reaches this many times `motion`, and pays the Gaussian's exponent at this price.
_REACH, _DISTANCE_COST = 2.5, 0.015
_NEGATIVE_SHARE = 0.3
# How much of a measured change in scale, rotation, aspect and skew is believed.
_TRUST = np.array([0.7, 0.8, 0.15, 0.5], np.float32)
# Outer patches hold some background, and occluded ones something else.
_PATCH_WEIGHTS = np.outer([0.6, 1, 1, 0.6], [0.6, 1, 1, 0.6]).astype(np.float32).ravel()
_OCCLUDED_WEIGHT = np.float32(0.4)
# Hidden is over this share of patches occluded, with a match under this share of the usual.
_HIDDEN = (0.7, 0.55)
_STILL_HIDDEN = (0.3, 0.65)
_PARTLY_HIDDEN = 0.4
_FIRST_USUAL_MATCH, _LEAST_USUAL_MATCH, _USUAL_RATE = 0.8, 0.05, 0.03
_ROTATION_KEPT, _SKEW_KEPT = 0.97, 0.9
# How strongly the second and the third layer prefer the particles that match best.
_COARSE_SHARPNESS, _FINE_SHARPNESS = 25, 40
# The log-odds that the estimate is the target.
_ODDS_BIAS, _ODDS_FIRST_MATCH, _ODDS_OCCLUDED = -6, 20, -0.7


@dataclass(frozen=True)
class LrrjstParameters(Parameters):
    particles: int = parameter(160, 16, 400, "Particles that are coded; more are steadier.")
    motion: float = parameter(0.35, 0.05, 0.6, "The expected step, in sides of the box.")
    sparsity: float = parameter(0.25, 0.05, 0.9, "Higher codes the templates with fewer particles.")
    iterations: int = parameter(15, 1, 60, "The most ADMM iterations in a frame.")
    low_rank: float = parameter(1.2, 0.0, 4.0, "Taken off the templates' singular values.")
    learning_rate: float = parameter(0.08, 0.0, 1.0, "Higher adapts sooner, and drifts sooner.")
    occlusion_ratio: float = parameter(0.7, 0.1, 1.0, "Higher calls a patch occluded sooner.")
    negative_votes: bool = switch(True, "Whether the background counts against a particle.")
    lbp: bool = switch(True, "Whether texture counts toward a particle's weight.")
    local_update: bool = switch(True, "Whether occluded patches are left out of learning.")
    seed: int = parameter(0, 0, 2**31 - 1, "Seeds the particles.")


class Lrrjst(Algorithm[LrrjstParameters]):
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

    def update(self, frame: Frame, context: Context) -> Sighting:
        parameters, templates = self.parameters, self._templates
        box = cautious_prediction(context)
        # A slow pull upright keeps errors of rotation and skew from adding up.
        pose = Pose(box, _ROTATION_KEPT * self._pose.rotation, _SKEW_KEPT * self._pose.skew)
        widening = 2 if context.unseen else 1
        around = Neighbourhood(frame, pose, _REACH * widening * parameters.motion)
        positives = templates.low_rank(parameters.low_rank)
        particles = self._draw(around, pose.box, positives, widening)
        particles, weights = self._weigh(around, particles, positives)
        estimate = weights @ particles
        cloud = resampled(particles, weights, parameters.particles, self._random) - estimate
        estimate[2:] *= _TRUST * self._match**2

        seen = PoseView.of(frame, around, pose, estimate)
        occluded = templates.occluded(seen, parameters.occlusion_ratio)
        share = float(occluded.mean())
        match = float(np.vdot(self._weighted(_consensus(positives)), seen.patches))
        relative = match / self._usual_match
        # A box that has drifted still matches what was learned since, but not the first template.
        first_match = float(np.vdot(self._weighted(templates.positives[:, 0]), seen.patches))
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
        self._pose, self._cloud = Pose(box), origin()
        self._occluded[:] = False

    def _draw(self, around: Neighbourhood, box: Box, positives: Floats, widening: int) -> Floats:
        """Moves the particles in three ever finer layers, resampled by plain similarity."""
        count, random = self.parameters.particles, self._random
        motion = widening * self.parameters.motion
        pattern = _consensus(positives)
        if self.parameters.negative_votes:
            pattern -= _NEGATIVE_SHARE * self._templates.negatives.mean(axis=1)
        pattern = self._weighted(pattern)[..., np.newaxis]
        shifts = fanned(5 * count * widening**2 // 2, _REACH * motion, box, random)
        particles = self._cloud[random.integers(len(self._cloud), size=len(shifts))] + shifts
        layers = (2 * count // 3, _COARSE, _COARSE_SHARPNESS), (count, _FINE, _FINE_SHARPNESS)
        for size, spread, sharpness in layers:
            scores = (around.patches(particles) @ pattern).sum(axis=0)[:, 0]
            scores -= _DISTANCE_COST / motion**2 * (particles[:, 0] ** 2 + particles[:, 1] ** 2)
            weights = np.exp(sharpness * (scores - scores.max()))
            particles = diffused(resampled(particles, weights, size, random), spread, box, random)
        return particles

    def _weigh(
        self, around: Neighbourhood, particles: Floats, positives: Floats
    ) -> tuple[Floats, Floats]:
        """The particles that survive the sparse score, and their weights from all three."""
        parameters, templates = self.parameters, self._templates
        candidates = around.patches(particles)
        points = sparse_points(candidates, positives, parameters.sparsity, parameters.iterations)
        if survivors := np.flatnonzero(points).tolist():
            particles, candidates = particles[survivors], candidates[:, survivors]
            points = points[survivors]
        support = votes(candidates, positives)
        if parameters.negative_votes:
            support -= votes(candidates, templates.negatives)
        weights = _shares(points) + _shares(support)
        if parameters.lbp:
            template = templates.greys[self._random.integers(len(templates.greys))]
            weights += _shares(texture_likeness(around.greys(particles), template))
        return particles, weights / weights.sum()

    def _weighted(self, patches: Floats) -> Floats:
        weights = np.where(self._occluded, _OCCLUDED_WEIGHT * _PATCH_WEIGHTS, _PATCH_WEIGHTS)
        weighted: Floats = patches * (weights / weights.sum())[:, np.newaxis]
        return weighted


def _consensus(positives: Floats) -> Floats:
    """The mean template, scaled so that its patches are of unit length on average."""
    mean: Floats = positives.mean(axis=1)
    return mean / np.float32(np.sqrt(np.vdot(mean, mean) / PATCHES + 1e-6))


def _shares(scores: Floats) -> Floats:
    """Normalised scores. The floor makes a score that no particle earned count for all alike."""
    floored: Floats = np.maximum(scores, 1e-3)
    return floored / np.float32(floored.sum())
