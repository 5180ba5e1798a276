"""Opening, taking over, listing and deleting, on one worker."""

import uuid

import grpc
import pytest

from keepsight.v1 import tracking_pb2 as pb
from tests.support.stubs import START, WALK, boxes, call, reason, without_timing

Status = grpc.StatusCode


@pytest.fixture
def name():
    return f"gate/{uuid.uuid4()}\n'é*"


def refusal(stream, **fields):
    stream.send(open=pb.Open(**fields))
    return stream.failure().code()


def test_a_session_that_does_not_exist_is_never_started_silently(server, dial, name):
    for mode in (pb.OPEN_MODE_RESUME, pb.OPEN_MODE_RECONNECT):
        assert refusal(dial(server), session_id=name, mode=mode) == Status.NOT_FOUND
    either = [dial(server).open(name, pb.OPEN_MODE_CREATE_OR_RESUME) for _ in range(2)]
    assert [each.opened.resume for each in either] == [pb.RESUME_CREATED, pb.RESUME_EXACT]


def test_only_its_creator_can_repeat_a_create(server, dial, name):
    first = dial(server).open(name, holder_id="mine")
    assert refusal(dial(server), session_id=name, holder_id="theirs") == Status.ALREADY_EXISTS
    assert first.add("a", START).durable
    assert len(dial(server).open(name, holder_id="mine").opened.targets) == 1


def test_a_superseded_holder_is_told_and_cannot_reconnect(server, dial, name):
    old = dial(server).open(name, holder_id="old")
    new = dial(server).open(name, pb.OPEN_MODE_RESUME, holder_id="new")
    assert reason(old.failure()) == "ERROR_REASON_SESSION_SUPERSEDED"
    again = {"session_id": name, "mode": pb.OPEN_MODE_RECONNECT, "holder_id": "old"}
    assert refusal(dial(server), **again) == Status.ABORTED
    assert new.add("a", START).durable


def test_a_half_close_keeps_the_session_and_close_deletes_it(server, dial, name):
    stream = dial(server).open(name, settings={"labels": {"site": "north"}})
    stream.add("a", START)
    last = stream.walk(range(3))[-1]
    stream.finish()
    assert not call(server.address, "GetSession", session_id=name).session.connected
    resumed = dial(server).open(name, pb.OPEN_MODE_RESUME)
    opened = resumed.opened
    assert (opened.last_frame_id, opened.last_command_id, opened.targets) == (2, 1, last.targets)
    assert opened.settings.labels == {"site": "north"}
    resumed.finish(close=True)
    assert refusal(dial(server), session_id=name, mode=pb.OPEN_MODE_RESUME) == Status.NOT_FOUND


def test_late_commands_reach_back_across_a_resume(server, dial, name):
    unbroken, broken = dial(server).open(), dial(server).open(name)
    for stream in (unbroken, broken):
        stream.walk(range(10))
    resumed = dial(server).open(name, pb.OPEN_MODE_RESUME)
    for stream in (unbroken, resumed):
        stream.add("a", WALK.boxes[4], at=4)
    assert without_timing(resumed.walk([10])[0]) == without_timing(unbroken.walk([10])[0])


def test_an_operator_sees_labels_worker_and_progress(server, dial, name):
    stream = dial(server).open(name, settings={"labels": {"camera": "7"}})
    stream.add("a", START)
    last = stream.walk(range(4))[-1]
    stream.add("waiting", START)
    session = call(server.address, "GetSession", session_id=name).session
    assert (session.connected, session.worker) == (True, stream.opened.worker)
    assert (session.last_frame_id, session.frame_count, session.target_count) == (3, 4, 2)
    assert session.settings.labels == {"camera": "7"}
    assert session.last_frame_age_seconds > 0
    assert boxes(session) == boxes(last) | {"waiting": START}
    assert {each.target_id: each.pending for each in session.targets} == {
        "a": False,
        "waiting": True,
    }


def test_sessions_are_listed_in_pages(server, dial, name):
    for number in range(3):
        dial(server).open(f"{name}{number}")
    first = call(server.address, "ListSessions", page_size=2, page_token=name)
    rest = call(server.address, "ListSessions", page_token=first.next_page_token)
    listed = [session.session_id for session in [*first.sessions, rest.sessions[0]]]
    assert (listed, rest.next_page_token) == ([f"{name}{number}" for number in range(3)], "")


def test_deleting_a_session_ends_its_stream(server, dial, name):
    stream = dial(server).open(name)
    call(server.address, "DeleteSession", session_id=name)
    assert stream.failure().code() == Status.NOT_FOUND
    for method in ("GetSession", "DeleteSession"):
        with pytest.raises(grpc.RpcError) as caught:
            call(server.address, method, session_id=name)
        assert caught.value.code() == Status.NOT_FOUND
