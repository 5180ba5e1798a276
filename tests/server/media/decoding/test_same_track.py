"""Every tracker gives the same track on what cameras send as on clean pixels."""

from functools import cache

import numpy as np
import pytest

from keepsight_server.media.decoding import ImageDecoder, VideoDecoder, decode_raw
from keepsight_trackers import create, tracker_names
from keepsight_trackers.evaluation.drawing import Scene, path
from keepsight_trackers.evaluation.metrics import overlaps
from tests.support.encodings import COLOUR_IMAGES, GREY_IMAGES, grey, nv12, video_packets

SCENE = Scene(path((40, 30, 44, 56), (64, 40, 44, 56), 7), size=(162, 122))
PICTURES = list(SCENE.frames())
LOSSLESS = {
    "png",
    "turned png",
    "png with alpha",
    "16-bit png",
    "turned webp",
    "bmp",
    "16-bit grey png",
}


@cache
def images(kind):
    """Cropped to an odd size."""
    return [(COLOUR_IMAGES | GREY_IMAGES)[kind](picture[:-1, :-1]) for picture in PICTURES]


@cache
def video_frames(codec, pixel_format):
    decoder = VideoDecoder(codec)
    packets = video_packets(PICTURES, codec, pixel_format, b_frames=2)
    decoded = [each for packet in packets for each in decoder.decode(*packet)] + decoder.flush()
    return [frame for _, frame in decoded]


def track(name, frames):
    frames, tracker = iter(frames), create(name)
    tracker.init(next(frames), SCENE.boxes[0])
    results = [tracker.update(frame) for frame in frames]
    assert not any(result.occluded for result in results)
    return np.array([result.box for result in results])


@pytest.mark.parametrize("name", tracker_names())
@pytest.mark.parametrize("kinds", [COLOUR_IMAGES, GREY_IMAGES], ids=["colour", "grey"])
def test_images(name, kinds):
    clean = [grey(picture) if kinds is GREY_IMAGES else picture for picture in PICTURES]
    expected = track(name, (picture[:-1, :-1] for picture in clean))
    for kind in kinds:
        boxes = track(name, map(ImageDecoder().decode, images(kind)))
        assert overlaps(boxes, expected).mean() > (0.97 if kind in LOSSLESS else 0.85), kind


@pytest.mark.parametrize("name", tracker_names())
def test_video_and_raw_frames(name):
    expected = track(name, PICTURES)
    inputs = {
        "h264": video_frames("h264", "yuv420p"),
        "h264 4:2:2": video_frames("h264", "yuvj422p"),
        "h265 10-bit": video_frames("h265", "yuv420p10le"),
        "nv12": [decode_raw(nv12(picture), "nv12", *SCENE.size) for picture in PICTURES],
        "rgb": [decode_raw(each[..., ::-1].tobytes(), "rgb", *SCENE.size) for each in PICTURES],
    }
    for kind, frames in inputs.items():
        assert overlaps(track(name, frames), expected).mean() > 0.85, kind
