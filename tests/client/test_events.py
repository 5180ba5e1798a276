import time
import uuid
from itertools import islice

import pytest

from keepsight_client import Client, CursorExpiredError, InvalidRequestError, SessionNotFoundError
from keepsight_trackers import Box
from keepsight_trackers.evaluation.drawing import Scene, path
from tests.client.footage import BOXES, JPEGS, RATE


def stored(client, session_id, **options):
    return list(client.events(session_id=session_id, follow=False, **options))


@pytest.fixture
def finished(server):
    """The id of a session that had two targets, and was closed."""
    with Client(server.address) as client, client.session(session_id=str(uuid.uuid4())) as session:
        session.add("car", BOXES[0], label="van")
        session.add("sign", (200, 20, 30, 30))
        for index in range(3):
            session.track(JPEGS[index], time=7 + index / RATE)
        session.remove("sign")
    return session.id


def test_a_sessions_life_is_told_in_order(client, finished):
    events = stored(client, finished)
    assert [(each.kind, each.target_id, each.cause) for each in events] == [
        ("SESSION_OPENED", None, None),
        ("TARGET_STARTED", "car", None),
        ("TARGET_STARTED", "sign", None),
        ("TARGET_ENDED", "sign", "REMOVED"),
        ("TARGET_ENDED", "car", "CLOSED"),
        ("SESSION_CLOSED", None, "CLOSED"),
    ]
    started, ended = events[1], events[4]
    assert (started.box, started.frame_id, started.capture_time) == (BOXES[0], 0, 7)
    assert (started.label, started.origin, ended.frame_id) == ("van", "CALLER", 2)
    assert all(
        each.session_id == finished and 0 <= time.time() - each.time < 600 for each in events
    )


def test_a_walk_behind_a_wall_and_out_of_the_picture_is_told_once_each(server):
    boxes = path((20, 100, 30, 40), (380, 100, 30, 40), 150)
    scene = Scene(boxes, obstacles=[Box(90, 60, 80, 120)])
    with Client(server.address) as client:
        with client.session(end_on_exit=True) as session:
            session.add("walker", boxes[0])
            for index, picture in enumerate(scene.frames()):
                session.track(picture, time=index / RATE)
        events = [each for each in stored(client, session.id) if each.target_id]
    kinds = [each.kind.removeprefix("TARGET_") for each in events]
    assert kinds == ["STARTED", "HIDDEN", "FOUND_AGAIN", "LEFT", "ENDED"]
    assert 60 < events[1].box.x < 140 < events[2].box.x and events[-1].cause == "LOST"


def test_a_consumer_goes_on_from_its_cursor_or_from_the_newest(client, finished):
    events = stored(client, finished)
    assert stored(client, finished, after=events[2].cursor) == events[3:]
    assert stored(client, finished, recent=2) == events[-2:]
    assert stored(client, finished, recent=99) == events
    assert stored(client, finished, recent=0) == []


def test_new_events_of_every_session_follow_the_stored_ones(client, finished):
    events = client.events(after=stored(client, finished)[-2].cursor)
    assert next(events).kind == "SESSION_CLOSED"
    with client.session() as session:
        pass
    new = islice((each.kind for each in events if each.session_id == session.id), 2)
    assert list(new) == ["SESSION_OPENED", "SESSION_CLOSED"]


def test_deleting_a_session_leaves_only_the_event_that_says_so(client, finished):
    session = client.session()
    session.add("car", BOXES[0])
    session.track(JPEGS[0])
    client.delete_session(session.id)
    for session_id in (finished, session.id):
        with pytest.raises(SessionNotFoundError):
            client.delete_session(session_id)
        (event,) = stored(client, session_id)
        assert (event.kind, event.cause) == ("SESSION_CLOSED", "DELETED")


def test_a_cursor_that_the_server_did_not_give_is_refused(client, finished):
    for cursor, error in [
        ("yesterday", InvalidRequestError),
        ("9" * 30, InvalidRequestError),
        ("9" * 17, CursorExpiredError),
        ("12", CursorExpiredError),
    ]:
        with pytest.raises(error):
            next(client.events(after=cursor))
