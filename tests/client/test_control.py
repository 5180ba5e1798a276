import pytest

from keepsight_client import (
    Client,
    Detection,
    DuplicateTargetError,
    FrameNotAvailableError,
    InvalidBoxError,
    InvalidDetectionError,
    InvalidRequestError,
    Receipt,
    SessionNotFoundError,
    UnknownTargetError,
)
from tests.client.footage import BOXES, JPEGS, is_on_target


@pytest.fixture
def sender(server):
    with Client(server.address) as client, client.session() as session:
        yield session


def test_another_client_adds_corrects_and_removes(client, sender):
    control = client.control(sender.id)
    replies = [sender.track(jpeg) for jpeg in JPEGS[:6]]
    assert control.add("car", BOXES[1], at=replies[1].frame_id, label="van").durable
    car = sender.track(JPEGS[6]).targets["car"]
    assert is_on_target(car.box, 6) and car.label == "van"

    assert control.correct("car", (200, 20, 30, 30), forget=True) == Receipt(True, pending=True)
    assert sender.track(JPEGS[7]).targets["car"].box == (200, 20, 30, 30)
    sender.add("own", BOXES[8])  # the sender's command ids are not disturbed
    assert control.remove("car") == Receipt(True, pending=False)
    assert list(sender.track(JPEGS[8]).targets) == ["own"]


def test_another_client_detects_and_pins(client, sender):
    control = client.control(sender.id)
    for index in range(4):
        reply = sender.track(JPEGS[index])
        assert not control.detect([Detection(BOXES[index], 0.9, "car")], at=reply.frame_id).durable
    (car,) = sender.track(JPEGS[4]).targets.values()
    assert (car.origin, car.label) == ("DETECTOR", "car") and is_on_target(car.box, 4)
    assert control.pin(car.id).durable
    assert sender.track(JPEGS[5]).targets[car.id].origin == "PINNED"


def test_commands_are_refused_as_on_the_stream(client, sender):
    control = client.control(sender.id)
    sender.add("car", BOXES[0])
    sender.track(JPEGS[0], time=100)
    for error, command in [
        (DuplicateTargetError, lambda: control.add("car", BOXES[0])),
        (UnknownTargetError, lambda: control.remove("bus")),
        (InvalidBoxError, lambda: control.add("bus", (900, 900, 10, 10))),
        (FrameNotAvailableError, lambda: control.add("bus", BOXES[0], at_time=3)),
        (InvalidRequestError, lambda: control.add("x" * 300, BOXES[0])),
        (InvalidRequestError, lambda: control.add("x" * (2 << 20), BOXES[0])),
        (InvalidDetectionError, lambda: control.detect([Detection(BOXES[0])] * 50_000)),
        (SessionNotFoundError, lambda: client.control("no such session").remove("car")),
    ]:
        with pytest.raises(error):
            command()
    assert list(sender.track(JPEGS[1]).targets) == ["car"]


def test_a_box_that_fails_later_is_not_the_senders_error(client, sender):
    assert client.control(sender.id).add("bus", (900, 900, 10, 10)).pending
    reply = sender.track(JPEGS[0])
    (error,) = reply.failed_controls
    assert isinstance(error, InvalidBoxError) and error.target_id == "bus"
    assert not reply.failed_commands
