"""A target's life, commands and snapshots, which are the same for every algorithm."""

import itertools
import math

import numpy as np
import pytest

import keepsight_trackers as kt
from keepsight_trackers import Box, State, TargetGroup, create
from keepsight_trackers.evaluation.drawing import Scene, backdrop, path
from keepsight_trackers.runtime import snapshot
from keepsight_trackers.tracks.conflicts import Conflicts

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
    states = [tracker.update(EMPTY, time=step / 4).state for step in range(1, 8)]
    assert states[-2:] == [State.ENDED] * 2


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
    behind = late.rewound("a", FRAMES[0], BOXES[0], time=0)
    for index in range(1, 11):
        behind.update(FRAMES[index], time=index / 30)
    late.adopt(behind)
    assert late.update(FRAMES[11], time=11 / 30) == started(frames=12).results


def test_two_boxes_drawn_on_one_object_both_follow_it():
    group = started(frames=1)
    group.add("b", FRAMES[0], BOXES[0].shifted(1, 1))
    for results in map(group.update, (FRAMES[1:] + FRAMES[-2::-1]) * 5):
        assert [result.state for result in results.values()] == [State.TRACKING] * 2


def test_a_target_that_comes_onto_anothers_object_gives_way():
    group = started(frames=1, tracker="kcf")
    group.add("b", FRAMES[0], (200, 20, 40, 56))
    group.update(FRAMES[1])
    group.place("b", BOXES[1])
    results = group.update(FRAMES[2])
    assert (results["a"].occluded, results["b"].occluded) == (False, True)


@pytest.mark.parametrize("name", kt.tracker_names())
def test_nothing_is_learned_from_a_sighting_that_is_overruled(name, monkeypatch):
    def after_a_view_of(picture):
        group = started(frames=3, tracker=name)
        with monkeypatch.context() as patch:
            patch.setattr(Conflicts, "losers", lambda self, claims: {"a"})
            overruled = group.update(picture, time=3 / 30)["a"]
        return overruled, group.update(FRAMES[4], time=4 / 30)["a"]

    (overruled, after), (other, after_other) = map(after_a_view_of, (FRAMES[3], FRAMES[6]))
    assert overruled.state is State.OCCLUDED
    assert overruled.box == other.box
    assert after.box.iou(after_other.box) > 0.9
    assert after.box.iou(BOXES[4]) > 0.6


@pytest.mark.parametrize("name", ["kcf", "staple", "superpixel"])
def test_a_damaged_frame_is_tracked_with_less_confidence_and_teaches_nothing(name):
    clean, damaged = (started(frames=3, tracker=name) for _ in range(2))
    result = damaged.update(kt.Frame.from_array(FRAMES[3]).as_damaged())["a"]
    assert result.box.iou(BOXES[3]) > 0.7
    assert result.confidence < clean.update(FRAMES[3])["a"].confidence
    assert damaged.snapshot() != clean.snapshot()


@pytest.mark.parametrize("times", [[0], [3600], [-3600], [1.8e9], [0, 0]], ids=str)
@pytest.mark.parametrize("lasting", [False, True], ids=["glitch", "jump"])
def test_no_step_in_time_ends_a_hidden_target(times, lasting):
    group = TargetGroup(lost_timeout=1)
    group.add("a", FRAMES[0], BOXES[0], time=5000)
    stamps = [5000 + index / 30 for index in range(1, 12)]
    rest = [stamp + lasting * (times[0] - stamps[4]) for stamp in stamps[4 + len(times) :]]
    stamps[4:] = [*times, *rest]
    for index, stamp in enumerate(stamps, 1):
        result = group.update(EMPTY if 3 <= index < 9 else FRAMES[min(index, 3)], stamp)["a"]
        assert result.state is not State.ENDED
    assert not result.occluded


def test_the_result_on_which_a_target_is_found_again_is_marked():
    group = started(frames=3)
    results = [group.update(picture)["a"] for picture in [EMPTY] * 4 + FRAMES[4:12]]
    first_seen = [result.occluded for result in results].index(False)
    assert [result.found_again for result in results] == [i == first_seen for i in range(12)]


def test_a_target_can_be_made_to_end_when_it_leaves_the_picture():
    boxes = path((220, 90, 36, 52), (440, 90, 36, 52), 60)
    first, *frames = Scene(boxes).frames()
    searching, ending = TargetGroup(), TargetGroup(end_on_exit=True)
    for group in (searching, ending):
        group.add("a", first, boxes[0])
    states = [result.state for frame in frames for result in ending.update(frame).values()]
    assert states[-1] is State.ENDED
    assert len(states) > 22
    assert [searching.update(frame)["a"].state for frame in frames][-1] is State.OUT_OF_VIEW


def test_a_late_box_on_another_object_is_not_reported_as_seen():
    group, elsewhere = started(frames=10), Box(240, 20, 40, 56)
    moved = group.carried_forward("a", BOXES[3].shifted(4, 2), at=3 / 30)
    assert moved.iou(BOXES[9].shifted(4, 2)) > 0.85
    assert not group.carried_forward("a", elsewhere, at=3 / 30)
    assert not group.carried_forward("a", BOXES[0], at=-5)
    with pytest.raises(kt.InvalidBoxError, match="another object"):
        group.correct("a", FRAMES[9], elsewhere, at=3 / 30, forget=True)
    result = group.correct("a", FRAMES[9], elsewhere, at=3 / 30)
    assert (result.box, result.state) == (elsewhere, State.OCCLUDED)


@pytest.mark.parametrize("forget", [False, True])
def test_a_rewound_target_catches_up_with_the_object_in_its_box(forget):
    group = TargetGroup()
    group.add("a", FRAMES[0], (240, 20, 40, 56), time=0)
    for index in range(1, 25):
        group.update(FRAMES[index], time=index / 30)
    behind = group.rewound("a", FRAMES[2], BOXES[2], 2 / 30, forget)
    for index in range(3, 25):
        behind.update(FRAMES[index], time=index / 30)
    group.adopt(behind)
    result = group.update(FRAMES[25], time=25 / 30)["a"]
    assert result.box.iou(BOXES[25]) > 0.7
    assert not result.occluded


@pytest.mark.parametrize("name", kt.tracker_names())
def test_a_hidden_target_is_found_from_its_portrait(name):
    portrait, group = started(frames=1, tracker=name).portrait("a"), TargetGroup(name)
    assert len(portrait) < 12_000
    assert group.add_unseen("a", portrait, BOXES[1], (320, 240), 0.5).state is State.OCCLUDED
    *_, results = map(group.update, FRAMES[2:10])
    assert results["a"].box.iou(BOXES[9]) > 0.5
    assert not results["a"].occluded
    with pytest.raises(kt.SnapshotError):
        group.add_unseen("b", portrait[:40], BOXES[1], (320, 240))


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
