import math

import numpy as np
import pytest

from keepsight_trackers import Box, Frame
from keepsight_trackers.evaluation.drawing import Scene
from keepsight_trackers.parts.features.orb import Points, find_points, two_nearest
from keepsight_trackers.parts.search.hough import implied_poses, vote
from keepsight_trackers.parts.search.relocation import (
    Matches,
    Relocator,
    View,
    match,
    relocated_size,
)


def random_places(random, count, reach):
    low, high = (-reach, -reach, 0, 10), (reach, reach, math.tau, 30)
    return random.uniform(low, high, (count, 4)).astype(np.float32)


def carried(places, centre, turn, zoom):
    """The places under a similarity, worked out with complex numbers."""
    moved = complex(*centre) + zoom * np.exp(1j * turn) * (places[:, 0] + 1j * places[:, 1])
    angles = (places[:, 2] + turn) % math.tau
    return np.column_stack([moved.real, moved.imag, angles, zoom * places[:, 3]])


def with_bits(*counts):
    """Descriptors whose distance from each other is the difference of their counts."""
    return np.packbits(np.arange(256) < np.array(counts)[:, np.newaxis], axis=1).view(np.uint64)


def picture(box, size=(320, 240)):
    return Frame.from_array(next(Scene([box], size).frames()))


@pytest.mark.parametrize(
    ("centre", "turn", "zoom"), [((203, 117), 0.9, 1.4), ((0, -40), 0.0, 1.0), ((9, 9), -3.1, 0.6)]
)
def test_the_vote_finds_a_similarity_among_four_times_as_many_outliers(centre, turn, zoom):
    random = np.random.default_rng(1)
    model = random_places(random, 100, 30)
    scene = random_places(random, 100, 300)
    scene[:20] = carried(model[:20], centre, turn, zoom) + random.normal(
        0, (1, 1, 0.03, 0.3), (20, 4)
    )
    poses = implied_poses(model, scene)
    assert vote(poses, cell=20).tolist() == list(range(20))
    assert poses[:20, :2].mean(axis=0) == pytest.approx(centre, abs=1)


@pytest.mark.parametrize("axis", [2, 3], ids=["turn", "zoom"])
def test_poses_with_one_centre_are_told_apart_by_turn_and_zoom(axis):
    poses = np.tile(np.float32([50, 50, 0.2, 0.7]), (5, 1))
    poses[3:, axis] += 3
    assert vote(poses, cell=10).tolist() == [0, 1, 2]


def test_nearest_neighbours_are_those_of_a_plain_count_of_bits():
    queries, stored = np.random.default_rng(2).integers(0, 256, (2, 40, 32), np.uint8)
    distances = np.unpackbits(queries[:, np.newaxis] ^ stored, axis=2).sum(axis=2)
    nearest, *least_two = two_nearest(queries.view(np.uint64), stored.view(np.uint64))
    assert np.array_equal(nearest, distances.argmin(axis=1))
    assert np.array_equal(least_two, np.sort(distances)[:, :2].T)


def test_ambiguous_matches_and_those_nearer_the_background_are_dropped():
    places = np.arange(16, dtype=np.float32).reshape(4, 4)
    view = View((10, 10), Points(places, with_bits(0, 100, 120, 200)), with_bits(0)[:0])
    points = Points(100 + places[:3], with_bits(110, 5, 210))
    (kept,) = match(points, [view], background=with_bits(215), distance_ratio=0.8)
    assert kept.model.tolist() == [places[0].tolist()]
    assert kept.scene.tolist() == [points.places[1].tolist()]


def test_the_relocated_size_is_the_mean_over_views_with_two_matches_or_more():
    model = random_places(np.random.default_rng(3), 6, 20)
    matches = [
        Matches((40, 60), model, carried(model, (90, 70), 0.5, 1.5)),
        Matches((100, 140), model, carried(model, (90, 70), -1.0, 0.5)),
        Matches((900, 900), model[:1], model[:1]),
    ]
    assert relocated_size(matches) == pytest.approx((55, 80), rel=1e-4)
    assert relocated_size(matches[2:]) is None


def test_a_target_is_found_at_its_new_place_and_size():
    before, after = Box(60, 60, 50, 60), Box(130, 90, 65, 78)
    found = Relocator(picture(before), before, 4, 0.8).search(
        picture(after), before, anywhere=False
    )
    assert found.box.distance(after) < 4
    assert found.box.side == pytest.approx(after.side, rel=0.1)
    assert found.support > 6


def test_a_plain_picture_has_no_relocation():
    box, plain = Box(60, 60, 50, 60), Frame.from_array(np.full((240, 320), 90, np.uint8))
    assert Relocator(picture(box), box, 4, 0.8).search(plain, box, anywhere=True) is None
    assert Relocator(plain, box, 4, 0.8).search(picture(box), box, anywhere=True) is None


def test_a_regular_pattern_gives_a_bounded_number_of_points():
    dots = np.zeros((300, 300), np.uint8)
    dots[::5, ::5] = 255
    frame = Frame.from_array(dots)
    assert 0 < len(find_points(frame, frame.bounds, 1.0, 50).places) <= 100
