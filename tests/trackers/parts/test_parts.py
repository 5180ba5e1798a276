"""The shared parts, each against a plain statement of what it should compute."""

import itertools

import numpy as np
import pytest
import scipy.signal

from keepsight_trackers import Box, Frame
from keepsight_trackers.evaluation.drawing import Scene
from keepsight_trackers.parts.features.color_names import color_names
from keepsight_trackers.parts.features.histogram import ColourModel
from keepsight_trackers.parts.features.hog import hog
from keepsight_trackers.parts.filters.correlation import (
    LinearFilter,
    gaussian_label,
    spatial,
    spectrum,
)
from keepsight_trackers.parts.filters.kalman import ConstantVelocity
from keepsight_trackers.parts.filters.response import apce, find_peak
from keepsight_trackers.parts.filters.scale import ScaleFilter
from keepsight_trackers.parts.filters.spatial_filter import SpatialFilter
from keepsight_trackers.parts.filters.thumbnail import BOX_CELLS, Thumbnail
from keepsight_trackers.parts.products import product

RANDOM = np.random.default_rng


def plain_hog(grey, cell):
    padded = np.pad(grey.astype(float), 1, mode="edge")
    dx, dy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    # An upright gradient lies between two directions; it goes to the one on the side of +x.
    direction = np.round(np.degrees(np.arctan2(dy, dx + 1e-6)) / 20).astype(int) % 18
    rows, columns = grey.shape[0] // cell, grey.shape[1] // cell
    votes = np.zeros((rows, columns, 18))
    for y, x in itertools.product(range(rows * cell), range(columns * cell)):
        down = np.maximum(1 - abs((y + 0.5) / cell - 0.5 - np.arange(rows)), 0)
        across = np.maximum(1 - abs((x + 0.5) / cell - 0.5 - np.arange(columns)), 0)
        votes[..., direction[y, x]] += np.hypot(dx[y, x], dy[y, x]) * np.outer(down, across)
    unsigned = votes[..., :9] + votes[..., 9:]
    energy = np.pad((unsigned**2).sum(axis=2), 1, mode="edge")
    features = np.zeros((rows, columns, 31))
    for r, c in itertools.product(range(rows), range(columns)):
        for block, (i, j) in enumerate(itertools.product((0, 1), repeat=2)):
            norm = np.sqrt(energy[r + i : r + i + 2, c + j : c + j + 2].sum() + 1)
            clipped = np.minimum(np.r_[votes[r, c], unsigned[r, c]] / norm, 0.2)
            features[r, c, :27] += clipped / 2
            features[r, c, 27 + block] = clipped[:18].sum() / np.sqrt(18)
    return features


@pytest.mark.parametrize(
    ("shape", "cell"), [((24, 32), 4), ((23, 17), 4), ((18, 12), 6), ((4, 4), 4)]
)
def test_hog_equals_its_plain_statement(shape, cell):
    grey = RANDOM(0).integers(0, 256, shape, np.uint8)
    np.testing.assert_allclose(hog(grey, cell), plain_hog(grey, cell), atol=1e-4)


def test_shades_of_one_colour_name_are_nearer_than_other_names():
    pairs = [
        [(20, 20, 220), (30, 35, 150)],
        [(210, 60, 20), (150, 95, 60)],
        [(40, 170, 30), (45, 90, 40)],
    ]
    names = color_names(np.array(pairs, np.uint8), cell=1)
    for own, other in itertools.permutations(range(3), 2):
        within = np.linalg.norm(names[own, 0] - names[own, 1])
        assert within < np.linalg.norm(names[own, 0] - names[other, 0]) / 2


def test_colour_score_is_the_objects_share_of_each_bin():
    picture = np.array([[(0, 0, 255)] * 3 + [(0, 255, 0)] * 5], np.uint8)
    inside = np.array([[1, 1, 1, 1, 0, 0, 0, 0]], np.float32)
    model = ColourModel(bits=4)
    model.learn(model.bins(picture), inside, 1 - inside, rate=1)
    probe = np.array([[(0, 0, 255), (0, 255, 0), (255, 0, 0)]], np.uint8)
    scores = model.score(model.bins(probe), 1e-6)
    assert scores[0] == pytest.approx([1, 0.25 / 1.25, 0], abs=1e-4)


@pytest.mark.parametrize("light", [0, 40])
def test_a_thumbnail_tells_its_pattern_from_another_of_the_same_colours(light):
    def scene(*figures):
        picture = np.full((60, 200, 3), 120, np.uint8)
        for x, top, bottom in figures:
            picture[18:30, x : x + 24], picture[30:42, x : x + 24] = top, bottom
        return picture

    red, blue = (40, 40, 200), (200, 60, 40)
    thumbnail = Thumbnail(chroma=3)
    thumbnail.learn(Frame.from_array(scene((20, red, blue))), Box(20, 18, 24, 24), 1)
    later = Frame.from_array(scene((40, blue, red), (130, red, blue)) + np.uint8(light))
    cell = 24 // BOX_CELLS
    likeness = thumbnail.likeness(later.patch(later.bounds, (200 // cell, 60 // cell)))
    row, column = np.unravel_index(likeness.argmax(), likeness.shape)
    assert ((column + 0.5) * cell, (row + 0.5) * cell) == (142, 30)
    assert likeness.max() > 0.95
    assert likeness[:, : 100 // cell].max() < 0.75


def test_a_linear_filter_is_the_ridge_solution_over_all_shifts():
    learned, probe = RANDOM(1).normal(size=(2, 6, 8, 3)).astype(np.float32)
    label = gaussian_label((6, 8), 1.0)

    def shifts(sample):
        offsets = itertools.product(range(6), range(8))
        return np.array([np.roll(sample, (-y, -x), (0, 1)).ravel() for y, x in offsets], float)

    rows = shifts(learned)
    weights = np.linalg.solve(
        rows.T @ rows + 5 * np.eye(144), rows.T @ spatial(label, (6, 8)).ravel()
    )
    response = LinearFilter(spectrum(learned), label, 5.0).respond(spectrum(probe))
    np.testing.assert_allclose(
        spatial(response, (6, 8)).ravel(), shifts(probe) @ weights, atol=1e-4
    )


def test_a_spatial_filter_responds_as_a_plain_correlation_and_finds_its_target_on_other_scenery():
    scene, other = RANDOM(3).normal(size=(2, 32, 32, 8)).astype(np.float32)
    other[15:23, 7:15] = scene[12:20, 12:20]
    spatial_filter = SpatialFilter(8, 8, 8)
    response = spatial_filter.respond(scene)
    for _ in range(4):
        spatial_filter.learn(scene, response, 0, 0, 1)
    plain = scipy.signal.correlate(scene, spatial_filter._taps, "valid")[..., 0]
    np.testing.assert_allclose(response, plain, atol=1e-4)
    assert find_peak(response) == pytest.approx((0, 0, 1), abs=0.15)
    peak = find_peak(spatial_filter.respond(other))
    assert (peak.dx, peak.dy) == pytest.approx((-5, 3), abs=0.2)


@pytest.mark.parametrize(
    "shapes", [((5, 7), (7, 3)), ((3, 700, 60), (3, 60, 90)), ((9, 600), (2, 600, 500))]
)
def test_a_product_in_blocks_equals_the_whole_one(shapes):
    left, right = (RANDOM(4).normal(size=shape).astype(np.float32) for shape in shapes)
    np.testing.assert_allclose(product(left, right), left @ right, atol=1e-3)


def test_a_peak_is_found_between_cells_and_a_flat_map_has_none():
    y, x = np.indices((9, 12))
    bowl = (1 - 0.01 * ((x - 7.3) ** 2 + (y - 2.6) ** 2)).astype(np.float32)
    assert find_peak(bowl)[:2] == pytest.approx((1.3, -1.4), abs=1e-3)
    assert find_peak(np.zeros((9, 12), np.float32))[:2] == (0, 0)


def test_apce_of_one_spike_is_the_number_of_cells():
    spike = np.full((5, 8), 0.25, np.float32)
    spike[1, 2] = 1
    assert apce(spike) == pytest.approx(40)


def test_kalman_equals_the_matrix_form():
    kalman = ConstantVelocity((1.0, 2.0), noise=2.0, speed_noise=5.0)
    state, covariance = np.array([1.0, 2, 0, 0]), np.diag([4.0, 4, 25, 25])
    observe = np.eye(2, 4)
    for step, measured in zip((0.1, 0.4, 0.2), RANDOM(4).normal(3, 2, (3, 2)), strict=True):
        move = np.kron([[1, step], [0, 1]], np.eye(2))
        noise = 9 * np.kron([[step**3 / 3, step**2 / 2], [step**2 / 2, step]], np.eye(2))
        state, covariance = move @ state, move @ covariance @ move.T + noise
        gain = covariance @ observe.T @ np.linalg.inv(covariance[:2, :2] + 1.5**2 * np.eye(2))
        state, covariance = (
            state + gain @ (measured - state[:2]),
            covariance - gain @ covariance[:2],
        )
        kalman.predict(step, agility=3.0)
        kalman.measure(tuple(measured), noise=1.5)
    assert (*kalman.position, *kalman.velocity) == pytest.approx(state)


@pytest.mark.parametrize("growth", [0.92, 1.0, 1.1])
def test_the_scale_filter_reads_a_known_growth(growth):
    box = Box(120, 80, 60, 80)
    first, second = map(Frame.from_array, Scene([box, box.grown(growth)]).frames())
    assert ScaleFilter(first, box).follow(second, box, 0) == pytest.approx(growth, abs=0.03)
