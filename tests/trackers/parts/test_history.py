import pytest

from keepsight_trackers.parts.filters.history import Calibration, Quality, ResponseHistory


def wavering():
    """Means of 0.5 and 50, and changes of 0.1 and 10 whose signed sum is zero."""
    history = ResponseHistory()
    for _ in range(100):
        history.record(Quality(0.45, 45))
        history.record(Quality(0.55, 55))
    return history


def test_a_response_is_measured_against_the_mean():
    assert wavering().relative(Quality(0.25, 100)) == pytest.approx((0.5, 2), rel=0.01)


def test_a_fall_is_counted_in_mean_absolute_changes_and_a_rise_is_none():
    assert wavering().fall(Quality(0.15, 75)) == pytest.approx((4, -2), rel=0.02)


def test_a_gradual_fall_shows_only_over_several_frames():
    history = wavering()
    for step in range(1, 5):
        history.record(Quality(0.55 - 0.1 * step, 55 - 10 * step))
    assert history.fall(Quality(0.05, 5)) == pytest.approx((1, 1), rel=0.02)
    assert history.fall(Quality(0.05, 5), frames=10) == pytest.approx((5, 5), rel=0.02)


def test_the_decline_from_the_first_perfect_responses_is_no_fall():
    history = ResponseHistory()
    for peak in (1.0, 0.99, 0.98):
        history.record(Quality(peak, 100 * peak))
    assert history.fall(Quality(0.4, 40), frames=10) == (0, 0)


def test_a_long_wait_admits_a_changed_target_but_never_the_background():
    history = wavering()
    assert not history.is_clear(Quality(0.2, 50), 0.5)
    for _ in range(2000):
        history.relax()
        assert not history.is_clear(Quality(0.15, 50), 0.5)
    assert history.is_clear(Quality(0.2, 50), 0.5)


def test_a_weak_moment_lowers_confidence_until_a_correction():
    history, weights, usual = wavering(), Calibration(2, 0, 0, -1), Quality(0.6, 50)
    before = history.confidence(usual, weights)
    history.confidence(Quality(0.1, 10), weights)
    assert history.confidence(usual, weights) < before - 0.2
    history.clear_doubt()
    assert history.confidence(usual, weights) == before
