"""What is announced for a target's states, and what a crash does to that."""

import pytest

from keepsight_server.session.events import Announcer
from keepsight_server.session.frame_rate import FrameRate
from keepsight_server.session.pending import Action, Command
from keepsight_server.session.results import FrameOutcome, FrameResult, TargetResult, TargetState
from keepsight_server.telemetry import metrics
from keepsight_trackers import Box
from tests.server.session.camera import stills
from tests.support.stubs import START, WALK

STATES = {
    "T": TargetState.TRACKING,
    "p": TargetState.PARTIALLY_OCCLUDED,
    "o": TargetState.OCCLUDED,
    "l": TargetState.LOST,
    "v": TargetState.OUT_OF_VIEW,
    "c": TargetState.OCCLUDED,
    "E": TargetState.ENDED,
}


def announce(states, announcer=None):
    """One letter for each frame, at four frames a second."""
    announcer = announcer or Announcer(metrics.SharedMetrics(1).meters()[0])
    for index, letter in enumerate(states):
        target = TargetResult("a", Box(index, 0, 9, 9), 1, STATES[letter], False, index, None)
        targets = (target._replace(catching_up=letter == "c"),)
        result = FrameResult(index, None, FrameOutcome.TRACKED, targets=targets)
        announcer.on_result(result, index / 4, lambda: ["a"])
    return [(each.kind.removeprefix("target_"), each.frame_id) for each in announcer.unsaved()[1]]


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ("TooToopTvvT", []),
        ("TooollTTT", [("hidden", 1), ("found_again", 6)]),
        ("ToooTToToo", [("hidden", 1)]),
        ("TovvvllllTTT", [("left", 1), ("found_again", 9)]),
        ("TooovvvE", [("hidden", 1), ("left", 4), ("ended", 7)]),
        ("TvE", [("left", 1), ("ended", 2)]),
        ("cccccT", []),
        ("E", [("ended", 0)]),
    ],
)
def test_only_changes_that_last_are_announced_with_the_frame_where_they_began(states, expected):
    assert announce(states) == [("started", 0), *expected]


def test_events_that_cannot_be_saved_are_bounded_and_counted(monkeypatch):
    monkeypatch.setattr("keepsight_server.session.events._MAX_UNSAVED", 4)
    (meter,) = metrics.SharedMetrics(1).meters()
    announcer = Announcer(meter)
    assert len(announce("TE" * 3, announcer)) == 4
    assert (announcer.unsaved().first_number, meter.get(metrics.EVENTS_DROPPED)) == (2, 2)
    announcer.mark_saved(6)
    assert not announcer.has_unsaved and announcer.unsaved() == (6, ())


def said(camera):
    return [(each.kind, each.target_id) for each in camera.session.announcer.unsaved().events]


@pytest.mark.parametrize("crashed", [False, True])
def test_a_resume_announces_nothing_again_and_nothing_less(crashed):
    camera = stills()
    camera.command("add", START, "old")
    *_, last = camera.play(0, 3)
    camera.command("add", WALK.boxes[3], "new")
    camera.resume(crashed, last)
    camera.play(3, 6)
    assert said(camera) == [("target_started", "new")]
    ends = camera.session.announcer.closing_events("closed")
    assert [(each.kind, each.target_id) for each in ends] == [
        ("target_ended", "old"),
        ("target_ended", "new"),
        ("session_closed", ""),
    ]


def test_a_target_that_a_crash_has_taken_is_ended():
    camera = stills()
    for index in range(4):
        camera.detect([WALK.boxes[index]])
        (last,) = camera.play(index, index + 1)
    (target,) = last.targets
    last.frame_id, last.timing.sequence = 4, 5
    del last.targets[:]  # it was retired after the last save
    camera.resume(crashed=True, last_result=last)
    camera.play(5, 6)
    assert said(camera) == [("target_ended", target.target_id)]


def test_a_second_crash_does_not_bring_a_removed_target_back():
    camera = stills()
    for index in range(4):
        camera.detect([WALK.boxes[index]])
        (last,) = camera.play(index, index + 1)
    last.frame_id, last.timing.sequence = 4, 5
    camera.resume(crashed=True, last_result=last)
    removal = Command(0, last.targets[0].target_id, Action.REMOVE, request_id="r")
    assert not camera.session.handle_control(removal, checksum=0).error
    camera.resume(crashed=True, last_result=last)
    assert not camera.play(5, 6)[0].targets


def test_an_add_that_fails_raises_no_event():
    camera = stills()
    assert camera.command("add", (900, 900, 9, 9)).pending
    assert camera.play(0, 2)[0].failed_commands
    assert not said(camera) and len(camera.session.announcer.closing_events("closed")) == 1


def test_sequences_go_on_rising_across_a_crash():
    camera = stills()
    (last,) = camera.play(0, 1)
    last.frame_id, last.timing.sequence = 8, 9  # what was answered after the last save
    camera.resume(crashed=True, last_result=last)
    assert [each.timing.sequence for each in camera.play(9, 11)] == [10, 11]


@pytest.mark.parametrize(
    ("arrivals", "timeout"),
    [([0, 1, 2, 3], 10), ([0, 3600], 10), ([0, 1, 2, 3600], 10), ([0, 30, 60], 90)],
)
def test_a_slow_camera_gets_longer_to_stall_and_one_that_was_away_does_not(arrivals, timeout):
    rate = FrameRate()
    for count, arrival in enumerate(arrivals):
        rate.sample(count, arrival)
        rate.sample(count, arrival)
    assert rate.stall_timeout(10) == pytest.approx(timeout)
