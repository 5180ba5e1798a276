"""A target added ten frames late, on pictures large enough to be decoded small."""

import pytest

from keepsight_client import Client, Frame
from keepsight_trackers import Box, TargetGroup
from keepsight_trackers.evaluation.drawing import Scene, figure, path
from tests.support.encodings import video_packets
from tests.support.stubs import jpeg

DRAWN_ON, ADDED_BEFORE, FRAMES = 4, 15, 24
BYSTANDER = path((700, 60, 170, 200), (660, 60, 170, 200), FRAMES)
SCENE = Scene(
    path((60, 200, 180, 260), (260, 230, 190, 270), FRAMES),
    size=(960, 540),
    others=[(figure(5, (200, 90, 40)), BYSTANDER)],
)


@pytest.fixture(scope="module")
def pictures():
    return list(SCENE.frames())


@pytest.fixture(scope="module", params=[None, "h264"])
def footage(request, pictures):
    if request.param is None:
        return None, [Frame(jpeg(each), index / 25) for index, each in enumerate(pictures)]
    packets = video_packets(pictures, "h264", keyframes=10)
    return "h264", [Frame(data, index / 25, keyframe=not index % 10) for data, index in packets]


def track(server, footage, added_before, bystander=False):
    """The target on each frame from ADDED_BEFORE on."""
    codec, frames = footage
    with Client(server.address) as client, client.session(codec=codec) as session:
        if bystander:
            session.add("bystander", BYSTANDER[0])
        for frame in frames[:added_before]:
            session.track(frame)
        session.add("a", SCENE.boxes[DRAWN_ON], at=DRAWN_ON)
        replies = list(session.stream(frames[added_before:]))
    return [reply.targets["a"] for reply in replies[ADDED_BEFORE - added_before :]]


def test_alone_it_has_the_very_track_of_one_added_on_time(server, pictures, footage):
    group = TargetGroup()
    group.add("a", pictures[DRAWN_ON], SCENE.boxes[DRAWN_ON])
    assert group.allowed_reduction() > 1
    assert track(server, footage, ADDED_BEFORE) == track(server, footage, DRAWN_ON)


def test_beside_another_target_it_has_nearly_that_track(server, footage):
    late, on_time = (track(server, footage, n, bystander=True) for n in (ADDED_BEFORE, DRAWN_ON))
    assert [each.state for each in late] == [each.state for each in on_time]
    for one, other, truth in zip(late, on_time, SCENE.boxes[ADDED_BEFORE:], strict=True):
        assert Box(*one.box).iou(Box(*other.box)) > 0.9
        assert truth.iou(Box(*one.box)) > 0.8
