"""The particle swarm, on functions whose optimum is known."""

import numpy as np
import pytest

from keepsight_trackers.parts.search.swarm import maximise


def fly(fitness, seed=0, reach=(5, 5), generations=80, tolerance=-1.0):
    random = np.random.default_rng(seed)
    reach = np.float32(reach)
    positions = reach * random.uniform(-1, 1, (60, len(reach))).astype(np.float32)
    return maximise(fitness, positions, 0 * positions, reach, random, generations, tolerance)


@pytest.mark.parametrize("seed", range(5))
def test_finds_the_global_optimum_among_a_hundred_local_ones(seed):
    def rastrigin(points):
        offsets = points - np.float32([1.3, -2.1])
        return -(offsets**2 + 10 - 10 * np.cos(2 * np.pi * offsets)).sum(axis=1)

    best = fly(rastrigin, seed)
    assert best.position == pytest.approx([1.3, -2.1], abs=0.01)
    assert best.fitness == pytest.approx(0, abs=0.01)


def test_stays_within_reach_of_the_origin():
    best = fly(lambda points: points @ np.float32([1, -1, 1]), reach=(2, 3, 0))
    assert best.position.tolist() == [2, -3, 0]


def test_stops_when_the_best_stops_improving():
    best = fly(lambda points: -(points**2).sum(axis=1), tolerance=1e-3)
    assert best.generations < 30
    assert best.fitness > -0.05
