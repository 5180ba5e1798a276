"""The one clock, given what cameras and files really send."""

import pytest

from keepsight_trackers import Clock


def steps(times):
    clock = Clock()
    return [clock.advance(time) for time in times][1:]


def test_follows_regular_and_irregular_times():
    assert steps([10, 10.04, 10.08, 10.5, 10.54]) == pytest.approx([0.04, 0.04, 0.42, 0.04])


@pytest.mark.parametrize("wrong", [[None], [0], [0, 0], [1.8e9 + 0.04]], ids=str)
def test_a_wrong_or_missing_time_counts_as_the_usual_interval(wrong):
    times = [1.8e9, 1.8e9 + 0.04, *wrong, 1.8e9 + 0.08 + 0.04 * len(wrong)]
    assert max(steps(times)) < 0.081


def test_a_jump_counts_as_a_second_at_most_and_leaves_the_interval_short():
    clock = Clock(interval=0.04, last_time=0)
    assert clock.advance(3600) == 1
    assert clock.interval < 0.2
    assert clock.advance(3600.04) == pytest.approx(0.04)


def test_goes_on_from_a_clock_that_was_set_back():
    assert steps([3600, 3600.04, 0, 0.1, 0.2]) == pytest.approx([0.04, 0.04, 0.1, 0.1])


def test_learns_that_a_camera_is_slow():
    assert steps(range(0, 80, 10))[-3:] == [10, 10, 10]
