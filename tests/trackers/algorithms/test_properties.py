"""Random boxes, frame sizes, clocks and calls never crash a tracker or give a senseless result."""

import math
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from keepsight_trackers import TargetGroup, TrackerError, tracker_names
from keepsight_trackers.evaluation.drawing import backdrop

WORLD = backdrop(400, 300)


def random_size(random):
    return tuple(
        int(random.choice([1, 2, 7, 33, 161, 320, 1500], p=[0.05] * 3 + [0.15, 0.3, 0.3, 0.1]))
        for _ in "xy"
    )


def random_frame(random, size):
    left, top = random.integers(0, 12, 2)
    frame = cv2.resize(WORLD[top : top + 280, left : left + 380], size)
    kinds = [
        frame,
        frame[..., 1],
        np.zeros_like(frame),
        random.integers(0, 256, frame.shape, np.uint8),
    ]
    return kinds[random.choice(4, p=[0.6, 0.15, 0.1, 0.15])]


def random_box(random, size):
    sides = np.exp(random.uniform(-0.1, np.log(np.multiply(size, 4.2))))
    return (*(random.uniform(-0.1, 1.1, 2) * size - sides / 2), *sides)


@pytest.mark.parametrize("name", tracker_names())
def test_random_calls_give_sane_results_or_clear_errors(name):
    tracked = 0
    for seed in range(12):
        random = np.random.default_rng(seed)
        group, size, time = TargetGroup(name), random_size(random), 0.0
        for _ in range(12):
            size = random_size(random) if random.random() < 0.1 else size
            time += random.choice([0.04, 0.2, 0, -1, 1e-9, 20], p=[0.6, 0.2] + [0.05] * 4)
            frame, target = random_frame(random, size), str(random.integers(2))
            for result in group.update(frame, time).values():
                assert all(map(math.isfinite, result.box)) and result.box.area > 0
                assert 0 <= result.confidence <= 1
                tracked += 1
            try:
                if target not in group:
                    group.add(target, frame, random_box(random, size), time)
                elif random.random() < 0.2:
                    at, forget = random.choice([None, time - 0.1]), random.random() < 0.3
                    group.correct(target, frame, random_box(random, size), at, forget)
            except TrackerError as error:
                assert "box" in str(error)
    assert tracked > 110


@pytest.mark.timeout(500)
def test_no_kernel_reads_or_writes_out_of_bounds(tmp_path):
    # Lightly optimised code compiles sooner, and checks the same indices.
    numba = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        "random_calls",
    ]
    run = subprocess.run(command, env=os.environ | numba, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-4000:]
