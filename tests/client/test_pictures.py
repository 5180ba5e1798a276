import time

import cv2
import numpy as np
import pytest

from keepsight_client import (
    Client,
    Frame,
    FrameNotAvailableError,
    SessionDetachedError,
    SessionNotFoundError,
)
from keepsight_client.sources import open_source
from tests.client.footage import (
    BOXES,
    JPEGS,
    PICTURES,
    RATE,
    is_on_target,
    nearest_picture,
    write_video,
)

STILLS = {
    "jpeg": (JPEGS, 0),
    "png": ([cv2.imencode(".png", each)[1].tobytes() for each in PICTURES[:25]], 0),
    "raw": (PICTURES, 0),
    "turned jpeg": ([cv2.imencode(".jpg", np.rot90(each))[1] for each in PICTURES], 90),
    "turned raw": ([np.rot90(each, 3) for each in PICTURES], 270),
}
VIDEOS = {
    "h264": {},
    "h264 with B-frames": {"b_frames": 2},
    "turned h264": {"rotation": 90},
    "h265 with open groups": {"codec": "libx265", "b_frames": 2},
}


@pytest.fixture(params=[*STILLS, *VIDEOS])
def camera(request, server, tmp_path):
    """A client, a session with no targets, and the frames for it."""
    if request.param in STILLS:
        (pictures, rotation), codec = STILLS[request.param], None
        frames = [Frame(each, index / RATE) for index, each in enumerate(pictures)]
    else:
        with open_source(write_video(tmp_path / "video.mp4", **VIDEOS[request.param])) as video:
            frames, codec, rotation = list(video), video.codec, video.rotation
        assert codec
    with (
        Client(server.address) as client,
        client.session(codec=codec, rotation=rotation) as session,
    ):
        yield client, session, frames


def index_of(timed):
    return round(timed.time * RATE)


def test_any_recent_frame_comes_upright_with_its_id_and_time(camera):
    client, session, frames = camera
    replies = list(session.stream(frames[:25]))
    latest = client.get_picture(session.id)
    assert (latest.frame_id, latest.time, latest.size) == (
        replies[-1].frame_id,
        replies[-1].time,
        (320, 240),
    )
    assert nearest_picture(latest.jpeg) == index_of(latest)
    for reply in replies[7:12]:
        picture = client.get_picture(session.id, at=reply.frame_id, max_size=(160, 999))
        assert (picture.size, picture.frame_size) == ((160, 120), (320, 240))
        assert nearest_picture(picture.jpeg) == index_of(picture) == index_of(reply)
    thumbnail = client.get_picture(session.id, max_size=(80, 80), allow_older=True)
    assert nearest_picture(thumbnail.jpeg) == index_of(thumbnail) >= 20


@pytest.mark.parametrize("has_target", [False, True])
def test_previews_show_their_own_frames_and_change_no_reply(camera, has_target):
    client, session, frames = camera
    if has_target:
        session.add("car", BOXES[0])

    def paced():
        for frame in frames[:25]:
            yield frame
            time.sleep(0.04)

    watch = client.watch(session.id, preview_rate=30, preview_size=(160, 120))
    sent = list(session.stream(paced()))
    session.close()
    seen = list(watch)
    assert seen == sent
    assert {reply.outcome for reply in sent} == {"TRACKED" if has_target else "NO_TARGETS"}
    shown = [reply for reply in seen if reply.picture]
    assert len(shown) >= 2
    assert [nearest_picture(reply.picture.jpeg) for reply in shown] == list(map(index_of, shown))


def test_a_box_drawn_on_a_picture_holds_however_fast_the_frames_come(client, session):
    for index in range(5):
        session.track(JPEGS[index], time=index / RATE)
    picture = client.get_picture(session.id, max_size=(160, 120))
    later = [*JPEGS[5:], *JPEGS[-1:] * 30]
    for index, jpeg in enumerate(later):  # half a minute of the camera's own time
        session.track(jpeg, time=0.5 * (index + 1))
    half = [value / 2 for value in BOXES[4]]
    client.control(session.id).add("car", half, at=picture.frame_id, drawn_on=picture.size)
    while (car := session.track(JPEGS[-1]).targets["car"]).catching_up:
        pass
    assert is_on_target(car.box, -1)


def test_a_picture_that_cannot_be_had_is_refused_with_the_cause(client, session):
    with pytest.raises(SessionNotFoundError):
        client.get_picture("no such session")
    with pytest.raises(FrameNotAvailableError, match="no good frame"):
        client.get_picture(session.id)
    session.track(JPEGS[0])
    with pytest.raises(FrameNotAvailableError, match="frame 7"):
        client.get_picture(session.id, at=7)


def test_a_detached_session_has_no_picture_and_takes_no_command(server):
    with Client(server.address) as client:
        session = client.session()
        session.track(JPEGS[0])
        session.detach()
        with pytest.raises(SessionDetachedError):
            client.control(session.id).add("car", BOXES[0])
        with pytest.raises(SessionDetachedError):
            client.get_picture(session.id)
        with client.resume(session.id) as resumed:
            assert not resumed.resumed_targets
            assert client.get_picture(session.id).jpeg == JPEGS[0]
