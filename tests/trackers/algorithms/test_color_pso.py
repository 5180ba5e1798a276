"""What is particular to `color-pso`."""

import numpy as np
import pytest

from keepsight_trackers import Box, Frame, create
from keepsight_trackers.algorithms.color_pso.colour import ColourView, SuppressedColours
from keepsight_trackers.algorithms.color_pso.shape import ShapeFilter
from keepsight_trackers.evaluation.drawing import Scene, backdrop, figure, paste

BOX = Box(100, 80, 56, 56)
RED, GREEN, BLUE = (20, 20, 220), (20, 220, 20), (220, 20, 20)


def halves(left, right, ground):
    picture = np.full((240, 320, 3), ground, np.uint8)
    picture[80:136, 100:128], picture[80:136, 128:156] = left, right
    return Frame.from_array(picture)


def distance(learned, seen):
    view = ColourView.around(seen, BOX, 0.5, 0.5)
    return SuppressedColours(learned, BOX).distances(view, np.zeros((1, 4), np.float32)).item()


def showing(picture, box=BOX):
    canvas = backdrop(320, 240)
    paste(canvas, picture, box)
    return canvas


def test_distance_runs_from_the_same_colours_to_none_of_them():
    target = halves(RED, BLUE, 128)
    assert distance(target, target) == pytest.approx(0, abs=0.01)
    assert distance(target, halves(RED, GREEN, 128)) == pytest.approx(0.5, abs=0.01)
    assert distance(target, halves(GREEN, GREEN, 128)) == pytest.approx(1)


def test_two_colours_in_one_bin_are_told_apart():
    teal, bluer = (128, 128, 0), (158, 131, 11)  # The paper's example.
    assert np.array_equal(np.array(teal) // 32, np.array(bluer) // 32)
    assert distance(halves(teal, teal, 0), halves(bluer, bluer, 0)) > 0.4


def test_a_colour_that_surrounds_the_box_counts_for_less():
    target = halves(RED, BLUE, ground=BLUE)
    without_red = distance(target, halves(GREEN, BLUE, BLUE))
    without_blue = distance(target, halves(RED, GREEN, BLUE))
    assert without_red > without_blue + 0.25


def test_shape_response_peaks_on_the_particle_that_covers_the_target():
    shape = ShapeFilter(Frame.from_array(showing(figure())), BOX)
    maps = shape.probe(Frame.from_array(showing(figure(), BOX.shifted(9, -5))), BOX)
    shifts = np.array([(x, y, 0, 0) for x in range(-20, 21) for y in range(-20, 21)], np.float32)
    best = shifts[shape.responses(maps, shifts / 56).argmax()]
    assert best[:2] == pytest.approx((9, -5), abs=1)


@pytest.mark.parametrize(
    "changed",
    [np.ascontiguousarray(figure()[::-1].transpose(1, 0, 2)), figure()[..., ::-1].copy()],
    ids=["shape", "colour"],
)
def test_one_good_cue_keeps_the_target(changed):
    tracker = create("color-pso")
    tracker.init(showing(figure()), BOX)
    for step in range(1, 16):
        box = BOX.shifted(3 * step, step)
        result = tracker.update(showing(changed if step > 8 else figure(), box))
        assert not result.occluded
    assert result.box.iou(box) > 0.6


def test_the_widened_swarm_finds_a_target_far_outside_the_filters_window():
    boxes = [Box(40 + step, 40, 36, 44) for step in range(8)]
    boxes += [Box(170 + step, 130, 36, 44) for step in range(30)]
    frames, tracker = Scene(boxes).frames(), create("color-pso")
    tracker.init(next(frames), boxes[0])
    results = [tracker.update(frame) for frame in frames]
    assert results[7].occluded
    assert not results[-1].occluded and results[-1].box.iou(boxes[-1]) > 0.7
