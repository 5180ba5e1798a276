"""A target's life, commands and snapshots, which are the same for every algorithm."""

import itertools
import math

import numpy as np
import pytest

import keepsight_trackers as kt
from keepsight_trackers import Box, State, TargetGroup, create, snapshot
from keepsight_trackers.drawing import Scene, backdrop, path

BOXES = path((30, 90, 40, 56), (150, 100, 40, 56), 40)
FRAMES = list(Scene(BOXES).frames())
EMPTY = backdrop(320, 240)


def started(frames=5, **settings):
    group = TargetGroup(**settings)
    group.add("a", FRAMES[0], BOXES[0], time=0)
    for index in range(1, frames):
        group.update(FRAMES[index], time=index / 30)
    return group


def test_a_vanished_target_is_occluded_then_lost_then_ends_once():
    group = started(frames=1, lost_timeout=5)
    results = [group.update(EMPTY, time=step / 4).get("a") for step in range(1, 24)]
    states = [state for state, _ in itertools.groupby(r and r.state for r in results)]
    assert states == [State.OCCLUDED, State.LOST, State.ENDED, None]
    assert sum(result is not None and result.state is State.ENDED for result in results) == 1
    assert {result.last_seen for result in results if result} == {0}
    assert len({result.box for result in results if result and result.state is State.LOST}) == 1
    assert "a" not in group


def test_a_lone_tracker_goes_on_answering_after_the_timeout():
    tracker = create(lost_timeout=1)
    tracker.init(FRAMES[0], BOXES[0], time=0)
    assert [tracker.update(EMPTY, time=time).state for time in (2, 3)] == [State.ENDED] * 2


def test_a_late_correction_applies_its_offset_once():
    group = started(frames=3)
    reported = [group.update(FRAMES[i], time=i / 30)["a"].box for i in range(3, 10)]
    first = group.correct("a", FRAMES[9], reported[0].shifted(5, -3), at=3 / 30)
    second = group.correct("a", FRAMES[9], reported[2].shifted(5, -3), at=5 / 30)
    assert first.box == pytest.approx(reported[-1].shifted(5, -3))
    assert second.box == pytest.approx(first.box)


def test_a_correction_that_forgets_starts_on_another_object():
    group, scenery = started(), Box(240, 20, 50, 50)
    group.correct("a", FRAMES[4], scenery, forget=True)
    for index in range(5, 20):
        result = group.update(FRAMES[index], time=index / 30)["a"]
    assert result.box.iou(scenery) > 0.8
    assert not result.occluded


def test_a_target_that_catches_up_gives_the_track_of_one_added_on_time():
    late = TargetGroup()
    behind = late.empty_like()
    behind.add("a", FRAMES[0], BOXES[0], time=0)
    for index in range(1, 11):
        behind.update(FRAMES[index], time=index / 30)
    late.adopt(behind)
    assert late.update(FRAMES[11], time=11 / 30) == started(frames=12).results


def test_two_boxes_drawn_on_one_object_both_follow_it():
    group = started(frames=1)
    group.add("b", FRAMES[0], BOXES[0].shifted(1, 1))
    *_, results = map(group.update, FRAMES[1:15])
    assert [result.state for result in results.values()] == [State.TRACKING] * 2


def test_a_target_that_comes_onto_anothers_object_gives_way():
    group = started(frames=1, tracker="kcf")
    group.add("b", FRAMES[0], (200, 20, 40, 56))
    group.update(FRAMES[1])
    group.place("b", BOXES[1])
    results = group.update(FRAMES[2])
    assert (results["a"].occluded, results["b"].occluded) == (False, True)


def test_frames_may_shrink_only_as_far_as_the_smallest_target_allows():
    frame, group = backdrop(1280, 720), TargetGroup()
    group.add("large", frame, (100, 100, 200, 400))
    assert group.allowed_reduction() == 4
    group.add("small", frame, (900, 100, 20, 40))
    assert group.allowed_reduction() == 1


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda g: g.add("b", EMPTY, (1, 2, math.nan, 4)), kt.InvalidBoxError, "NaN"),
        (lambda g: g.add("b", EMPTY, (1, 2, 0, 4)), kt.InvalidBoxError, "no area"),
        (lambda g: g.add("b", EMPTY, "1234"), kt.InvalidBoxError, "four numbers"),
        (
            lambda g: g.correct("a", EMPTY, (400, 2, 9, 9)),
            kt.InvalidBoxError,
            "outside the 320x240",
        ),
        (lambda g: g.add("a", EMPTY, BOXES[0]), kt.DuplicateTargetError, "'a'"),
        (lambda g: g.remove("z"), kt.UnknownTargetError, "'z'"),
        (lambda g: g.update(b"jpeg"), kt.InvalidFrameError, "bytes"),
        (lambda g: g.update(EMPTY, time=math.inf), kt.InvalidFrameError, "seconds"),
        (lambda _: create("csrt"), kt.UnknownTrackerError, "valid ones are sentry, "),
        (lambda _: create(speed=2), kt.InvalidParameterError, "valid ones are adaptation, "),
        (lambda _: create(adaptation=1e9), kt.InvalidParameterError, "from 0.1 to 4"),
        (lambda _: create(lost_timeout=-1), kt.InvalidParameterError, "positive"),
        (lambda _: create().update(EMPTY), kt.TrackerError, "call init"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(call, error, cause):
    group = started(frames=2)
    before = group.snapshot()
    with pytest.raises(error, match=cause):
        call(group)
    assert group.snapshot() == before


def test_a_damaged_or_foreign_snapshot_is_refused(monkeypatch):
    data = started().snapshot()
    flipped = bytearray(data)
    flipped[len(data) // 2] ^= 1
    for damaged in (b"", data[:100], data[:-1], bytes(flipped), np.zeros(64).tobytes()):
        with pytest.raises(kt.SnapshotError):
            TargetGroup.restore(damaged)
    monkeypatch.setattr(snapshot, "code_version", lambda: b"newer!!!")
    with pytest.raises(kt.SnapshotError, match="another version"):
        TargetGroup.restore(data)
