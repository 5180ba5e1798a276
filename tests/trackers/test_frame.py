import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from keepsight_trackers import Box, Frame, InvalidFrameError
from keepsight_trackers.evaluation.drawing import backdrop

PICTURE = backdrop(64, 48)


def whole(frame):
    return frame.patch(frame.bounds, (frame.width, frame.height))


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


def test_a_patch_is_the_region_with_the_edges_repeated_outward():
    patch = Frame.from_array(PICTURE).patch(Box(-4, 40, 20, 12), (20, 12))
    assert (patch == np.pad(PICTURE[40:, :16], ((0, 4), (4, 0), (0, 0)), mode="edge")).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_and_turns_agree_with_pillow(orientation):
    image = Image.fromarray(PICTURE)
    image.getexif()[0x0112] = orientation
    viewed = np.asarray(ImageOps.exif_transpose(image))
    frame = Frame.from_array(PICTURE, orientation=orientation)
    for turns in range(4):
        assert (whole(frame.turned(turns)) == np.rot90(viewed, -turns)).all()
        assert (frame.turned(turns).shades() == np.rot90(viewed, -turns)[..., 1]).all()


def test_a_picture_decoded_small_keeps_full_size_coordinates():
    small = cv2.resize(PICTURE, (32, 24), interpolation=cv2.INTER_AREA)
    patch = Frame.from_array(small, size=(64, 48)).patch(Box(8, 4, 20, 16), (10, 8))
    assert (patch == small[2:10, 4:14]).all()


@pytest.mark.parametrize("interleaved", [False, True])
def test_yuv_planes_give_the_picture_that_opencv_encoded(interleaved):
    packed = cv2.cvtColor(PICTURE, cv2.COLOR_BGR2YUV_I420)
    u, v = packed[48:].reshape(2, 24, 32)
    frame = Frame.from_yuv(packed[:48], [np.dstack([u, v])] if interleaved else [u, v])
    grey = frame.patch(frame.bounds, (64, 48), grey=True)
    assert difference(whole(frame), PICTURE) < 3
    assert difference(grey, cv2.cvtColor(PICTURE, cv2.COLOR_BGR2GRAY)) < 1


def test_rgb_alpha_and_strided_arrays_give_the_same_picture():
    assert (whole(Frame.from_array(PICTURE[..., ::-1], rgb=True)) == PICTURE).all()
    assert (whole(Frame.from_array(cv2.cvtColor(PICTURE, cv2.COLOR_BGR2BGRA))) == PICTURE).all()
    assert (whole(Frame.from_array(np.asfortranarray(PICTURE))) == PICTURE).all()


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (None, "NoneType"),
        (PICTURE / 255, "float64"),
        (np.zeros((0, 4, 3), np.uint8), "shape"),
        (np.zeros((3, 48, 64), np.uint8), "shape"),
        (np.zeros((1, 20000), np.uint8), "at most"),
    ],
)
def test_what_is_not_a_picture_is_refused_with_its_cause(pixels, cause):
    with pytest.raises(InvalidFrameError, match=cause):
        Frame.from_array(pixels)
