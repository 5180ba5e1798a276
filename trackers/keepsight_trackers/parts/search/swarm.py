"""Particle swarm optimisation (Kennedy and Eberhart), with inertia."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from keepsight_trackers.parts.arrays import Floats

_INERTIA = 0.4
_PULL = 1.5
# A swarm often stalls for a generation before it improves again.
_PATIENCE = 3


class Optimum(NamedTuple):
    position: Floats
    fitness: float
    generations: int


def maximise(
    fitness: Callable[[Floats], Floats],
    positions: Floats,
    velocities: Floats,
    reach: Floats,
    random: np.random.Generator,
    generations: int,
    tolerance: float,
) -> Optimum:
    """Flies particles, one a row, within `reach` of the origin until the best stops improving."""
    positions = np.minimum(np.maximum(positions, -reach), reach)
    own_best, own_fitness = positions.copy(), fitness(positions)
    history = [float(own_fitness.max())]
    while len(history) <= generations:
        to_own, to_leader = _PULL * random.random((2, *positions.shape), np.float32)
        velocities = (
            _INERTIA * velocities
            + to_own * (own_best - positions)
            + to_leader * (own_best[own_fitness.argmax()] - positions)
        )
        positions = np.minimum(np.maximum(positions + velocities, -reach), reach)
        scores = fitness(positions)
        np.copyto(own_best, positions, where=(scores > own_fitness)[:, np.newaxis])
        own_fitness = np.maximum(own_fitness, scores)
        history.append(float(own_fitness.max()))
        if len(history) > _PATIENCE and history[-1] - history[-1 - _PATIENCE] <= tolerance:
            break
    return Optimum(own_best[own_fitness.argmax()], history[-1], len(history) - 1)
