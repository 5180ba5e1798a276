"""Sentry spares its network, and still measures every frame."""

import itertools

import numpy as np
import pytest

from keepsight_trackers import Box, Frame, State, create
from keepsight_trackers.algorithms.sentry.position import PositionFilter
from keepsight_trackers.evaluation.drawing import Scene, backdrop, path
from keepsight_trackers.parts.network.reading import Crop
from keepsight_trackers.parts.network.runner import Network


@pytest.fixture
def follow(monkeypatch):
    """Gives each later frame's result, and how often the network ran for it."""
    runs, run = [], Network.run
    monkeypatch.setattr(Network, "run", lambda *inputs: runs.append(1) or run(*inputs))

    def follow(frames, box):
        tracker, results, looks = create(), [], []
        tracker.init(frames[0], box)
        for frame in frames[1:]:
            runs.clear()
            results.append(tracker.update(frame))
            looks.append(len(runs))
        return results, looks

    return follow


def test_a_clear_target_is_measured_on_each_frame_and_looked_at_on_few(follow):
    # No steady velocity predicts these steps.
    steps = np.random.default_rng(0).integers(-1, 5, 120).cumsum()
    boxes = [Box(30 + step, 90, 40, 60) for step in steps.tolist()]
    results, looks = follow(list(Scene(boxes).frames()), boxes[0])
    assert sum(looks) < len(looks) / 4
    moves = np.diff([result.box.centre[0] for result in results])
    assert np.median(np.abs(moves - np.diff(steps[1:]))) < 0.7
    pauses = [len(list(frames)) for count, frames in itertools.groupby(looks) if not count]
    assert max(pauses) < 20


@pytest.mark.parametrize("last", range(40, 52, 3))
def test_a_target_that_vanishes_during_a_pause_is_flagged_at_once(follow, last):
    boxes = path((40, 90, 40, 60), (140, 90, 40, 60), 60)[:last]
    frames = list(Scene(boxes + [Box(900, 90, 40, 60)] * 2).frames())
    results, _ = follow(frames, boxes[0])
    assert results[-3].state is State.TRACKING
    assert results[-2].occluded


def test_a_long_search_does_not_look_on_every_frame(follow):
    boxes = path((40, 90, 40, 60), (80, 90, 40, 60), 20) + [Box(900, 90, 40, 60)] * 200
    _, looks = follow(list(Scene(boxes).frames()), boxes[0])
    assert 25 <= sum(looks[-90:]) <= 45


def test_the_near_search_agrees_with_the_whole_one_or_gives_way_to_it():
    frame, box = Frame.from_array(backdrop(320, 240)), Box(130, 80, 40, 70)
    position_filter = PositionFilter(Crop(frame, box))
    whole = position_filter.respond(Crop(frame, box.shifted(4, -3)))
    near = position_filter.respond_nearby(frame, box.shifted(4, -3))
    assert whole.box == pytest.approx(box, abs=1)
    assert near.box == pytest.approx(whole.box, abs=0.1)
    assert near.peak == pytest.approx(whole.peak, abs=0.02)
    assert position_filter.respond_nearby(frame, box.shifted(14, 0)) is None
