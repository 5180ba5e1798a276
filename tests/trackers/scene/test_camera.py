"""What a camera's targets are told about each frame."""

import cv2
import numpy as np
import pytest

from keepsight_trackers import Box, Frame
from keepsight_trackers.evaluation.drawing import backdrop, figure, paste
from keepsight_trackers.scene.background import Background
from keepsight_trackers.scene.camera import Camera
from keepsight_trackers.scene.egomotion import estimate_motion, unchanged_share
from keepsight_trackers.scene.optical_flow import halved


def watched(*pictures, elapsed=0.2):
    camera = Camera(watch_motion=True)
    for picture in pictures:
        camera.observe(Frame.from_array(picture), elapsed, [])
    return camera


def test_a_pan_of_a_third_of_the_picture_in_one_frame_is_measured():
    world = backdrop(700, 240)
    camera = watched(world[:, 100:420], world[:, 206:526])
    assert camera.carry(Box(200, 100, 20, 30)) == pytest.approx((94, 100, 20, 30), abs=2)


def test_a_zoom_resizes_what_is_carried():
    picture = backdrop(320, 240)
    zoomed = cv2.warpAffine(picture, cv2.getRotationMatrix2D((160, 120), 0, 1.1), (320, 240))
    carried = watched(picture, zoomed).carry(Box(200, 100, 20, 30))
    assert carried == pytest.approx((204, 98, 22, 33), abs=1)


@pytest.mark.parametrize("shade", [(0, 0, 0), (255, 0, 0), (128, 128, 128)])
def test_a_card_with_text_is_blank_only_where_it_replaces_a_scene(shade):
    card = np.full((240, 320, 3), shade, np.uint8)
    cv2.putText(card, "13:00:01 NO SIGNAL", (20, 120), 0, 0.7, (255, 255, 255), 2)
    assert watched(backdrop(320, 240), card, card).picture.blank
    assert not watched(card, card).picture.blank
    assert not watched(backdrop(320, 240), *[card] * 40).picture.blank


def test_camera_motion_is_read_from_the_scenery_and_not_from_a_mover():
    world = backdrop(120, 100)
    before, after = world[10:80, 10:100].copy(), world[12:82, 7:97].copy()
    paste(before, figure(), Box(30, 20, 20, 30))
    paste(after, figure(), Box(24, 24, 20, 30))
    before, after = (cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) for picture in (before, after))
    motion = estimate_motion(before, after, [Box(30, 20, 20, 30)])
    assert motion == pytest.approx((1, 0, 3, -2), abs=0.2)
    assert unchanged_share(before, after) < 0.1
    assert 0.4 < unchanged_share(before, np.hstack([before[:, :50], after[:, 50:]])) < 0.7


def test_the_background_absorbs_what_stays_unless_it_is_a_target():
    empty = backdrop(80, 60)
    busy = empty.copy()
    busy[10:20, 10:20] = busy[30:40, 50:60] = (0, 0, 255)
    background = Background(empty)
    for picture in [empty] * 10 + [busy]:
        background.observe(picture, [], elapsed=0.1)
    assert ((background.foreground == 255) == (busy != empty).any(axis=2)).all()
    for _ in range(20):
        background.observe(busy, [Box(50, 30, 10, 10)], elapsed=0.1)
    assert (background.foreground[15, 15], background.foreground[35, 55]) == (0, 255)


@pytest.mark.parametrize("size", [(64, 48), (33, 47), (200, 32)])
def test_a_pyramid_level_equals_opencvs(size):
    grey = np.ascontiguousarray(backdrop(*size)[..., 1])
    np.testing.assert_array_equal(halved(grey), cv2.pyrDown(grey))
