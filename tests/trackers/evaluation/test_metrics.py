import numpy as np
import pytest

from keepsight_trackers.evaluation import SimulatedDetector, Track, Truth, score
from keepsight_trackers.evaluation.metrics import centre_errors, overlaps

BOX = [10.1, 10.2, 20.3, 20.4]
ELSEWHERE = [200, 200, 20, 20]


def run(visibility, on_target=None, flagged=(), confidence=np.nan, cpu_ms=np.nan):
    """`on_target` and `flagged` list frames. Frame 0 is put in front, as the starting frame."""
    visibility = np.array([1, *visibility], float)
    frames = np.arange(len(visibility))
    right = np.isin(frames, frames if on_target is None else [0, *on_target])
    truth = Truth("1", 0, np.where(visibility[:, None] > 0, BOX, np.nan), visibility)
    return truth, Track(
        np.where(right[:, None], BOX, ELSEWHERE),
        np.isin(frames, flagged),
        np.broadcast_to(confidence, frames.shape),
        np.broadcast_to(cpu_ms, frames.shape),
    )


def test_overlap_agrees_with_counting_pixels():
    first, second = np.random.default_rng(0).integers(1, 20, (2, 50, 4))

    def covered(x, y, width, height):
        return {(i, j) for i in range(x, x + width) for j in range(y, y + height)}

    pairs = [(covered(*a), covered(*b)) for a, b in zip(first, second, strict=True)]
    expected = [len(a & b) / len(a | b) for a, b in pairs]
    assert overlaps(first * 1.0, second * 1.0) == pytest.approx(expected)


def test_centre_error_is_between_centres():
    assert centre_errors(np.array([[0.0, 0, 10, 10]]), np.array([[7.0, 8, 2, 2]])) == [5]


def test_a_perfect_track_scores_twenty_of_twenty_one():
    scored = score([run([1] * 5)])
    assert scored.success_auc == pytest.approx(20 / 21)
    assert (scored.precision, scored.false_alarms, scored.centre_error) == (1, 0, 0)
    assert np.isnan(scored.silent_failures)
    assert np.isnan(scored.reliability.error)


def test_only_visible_frames_after_the_first_count_for_accuracy():
    assert score([run([0.5, 1, 0.49, 0], on_target=[1])]).precision == 0.5


def test_a_missing_box_is_a_miss():
    truth, track = run([1, 1])
    track.boxes[2] = np.nan
    scored = score([(truth, track)])
    assert (scored.precision, scored.mean_overlap) == pytest.approx((0.5, 0.5))
    assert scored.silent_failures == 1


def test_accuracy_and_time_weigh_targets_alike_but_flags_pool_frames():
    long, short = run([1] * 9, flagged=[1], cpu_ms=1), run([1, 1], on_target=[1], cpu_ms=3)
    scored = score([long, short, run([0, 0], flagged=[1], cpu_ms=5)])
    assert scored.precision == pytest.approx(0.75)
    assert scored.cpu_ms == pytest.approx(3)
    assert scored.false_alarms == pytest.approx(1 / 10)
    assert scored.silent_failures == pytest.approx(2 / 3)


def test_half_hidden_frames_are_neither_failures_nor_successes():
    scored = score([run([0.15, 0.16, 1, 1], on_target=[], flagged=[1, 2])])
    assert scored.silent_failures == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("visibility", "on_target", "expected"),
    [
        ([0] * 4 + [1], [5], (0, 0)),
        ([0] * 5 + [1], [6], (1, 1)),
        ([0, 0, 0.3, 0, 0, 0, 1], [], (0, 1)),
        ([0, 0, 0, 1, 0, 0, 1], [7], (0, 0)),
        ([0] * 5 + [1] * 20, [20], (1, 1)),
        ([0] * 5 + [1] * 20, [21], (0, 1)),
        ([0] * 5 + [1] + [0] * 20 + [1], [27], (2, 2)),
    ],
)
def test_recoveries(visibility, on_target, expected):
    scored = score([run([1, 0, 0, 0, 0, 0]), run(visibility, on_target)])
    assert (scored.recoveries, scored.returns) == expected


def test_calibration_error_weighs_bins_by_size():
    confidence = [1, 1, 0.9, 0.95, 0.2, 0.5]
    scored = score([run([1, 1, 1, 0, 0.3], on_target=[1, 2], confidence=confidence)])
    assert scored.reliability.error == pytest.approx(3 / 4 * (0.95 - 2 / 3) + 1 / 4 * 0.2)


def test_the_simulated_detector_is_regular_late_noisy_and_seeded():
    truth, _ = run([1] * 11 + [0] + [1] * 1000)
    corrections = SimulatedDetector().corrections("clip", truth, fps=30)
    assert list(corrections)[:3] == [6 + 5, 18 + 5, 24 + 5]
    assert corrections[11].drawn_at == 6 / 30
    assert np.std([each.box for each in corrections.values()] - np.array(BOX)) == pytest.approx(
        3, abs=0.3
    )
    assert corrections == SimulatedDetector().corrections("clip", truth, fps=30)
    assert corrections != SimulatedDetector(seed=2).corrections("clip", truth, fps=30)
