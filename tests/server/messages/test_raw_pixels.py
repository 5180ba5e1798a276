"""Whatever the shortcut takes, it reads as Protocol Buffers does."""

import random

import pytest

from keepsight.v1 import tracking_pb2 as pb
from keepsight_server.messages.raw_pixels import split_raw_frame
from tests.support.stubs import detections

PIXELS = random.Random(0).randbytes(400 * 300 * 3)
RAW = pb.RawImage(format=pb.PIXEL_FORMAT_BGR, width=400, height=300, data=PIXELS)
FRAME = pb.Frame(
    frame_id=2**63, capture_time_us=-5, raw=RAW, damaged=True, detections=detections([(1, 2, 3, 4)])
)


def request(**kind):
    return pb.TrackRequest(**kind).SerializeToString()


def is_taken(data):
    if split := split_raw_frame(data):
        frame, frame.raw.data = split
        assert pb.TrackRequest(frame=frame) == pb.TrackRequest.FromString(data)
    return bool(split)


def test_a_raw_frame_is_taken_whatever_else_it_has():
    assert is_taken(request(frame=FRAME))
    assert is_taken(request(frame=pb.Frame(raw=pb.RawImage(data=PIXELS))))


@pytest.mark.parametrize(
    "data",
    [
        request(frame=pb.Frame(image=PIXELS)),
        request(frame=FRAME) + request(close=pb.Close()),
        request(frame=FRAME) + request(frame=pb.Frame(image=b"later")),
        request(frame=FRAME)[:-1],
        b"\x08\x00" * len(PIXELS),
    ],
    ids=["image", "then close", "then image", "cut short", "many fields"],
)
def test_any_other_message_is_left_to_the_parser(data):
    assert not is_taken(data)


def test_no_damage_around_the_pixels_makes_the_two_disagree():
    chance, whole, taken_count = random.Random(1), request(frame=FRAME), 0
    for _ in range(1500):
        data = bytearray(whole)
        for _ in range(chance.randint(1, 2)):
            data[chance.randrange(-60, 50)] = chance.randrange(256)
        taken_count += is_taken(bytes(data))
    assert 0 < taken_count < 1500
