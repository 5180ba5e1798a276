"""Bad input gets an error that names the cause, and changes nothing."""

import math

import grpc
import pytest

from keepsight.v1 import tracking_pb2 as pb
from tests.support.stubs import (
    START,
    TIMEOUT,
    boxes,
    channel_to,
    reason,
    walk_jpegs,
    walk_packets,
    without_timing,
)

Status = grpc.StatusCode
MANY_PARAMETERS = {str(number): 1 for number in range(257)}


def claiming_size(image, side):
    at = image.index(b"\xff\xc0") + 5
    return image[:at] + side.to_bytes(2) * 2 + image[at + 4 :]


def bad_frames():
    good = walk_jpegs()[0]
    raw = {"format": pb.PIXEL_FORMAT_BGR, "width": 4, "height": 4}
    return [
        ({}, pb.ERROR_REASON_EMPTY_FRAME),
        ({"image": b""}, pb.ERROR_REASON_EMPTY_FRAME),
        ({"image": bytes(range(256))}, pb.ERROR_REASON_UNSUPPORTED_FORMAT),
        ({"image": good[: len(good) // 2]}, pb.ERROR_REASON_CORRUPT_FRAME),
        ({"image": claiming_size(good, 30_000)}, pb.ERROR_REASON_FRAME_TOO_LARGE),
        ({"raw": raw | {"data": bytes(47)}}, pb.ERROR_REASON_CORRUPT_FRAME),
        ({"raw": raw | {"format": 0, "data": bytes(48)}}, pb.ERROR_REASON_UNSUPPORTED_FORMAT),
        ({"packet": walk_packets()[0].packet}, pb.ERROR_REASON_UNSUPPORTED_FORMAT),
    ]


def test_bad_frames_leave_the_track_as_it_would_have_been(server, dial):
    clean, troubled = dial(server).open(), dial(server).open()
    for stream in (clean, troubled):
        stream.add("a", START)
    for index, (payload, cause) in enumerate(bad_frames()):
        failed = troubled.track(2 * index, **payload)
        assert (failed.outcome, failed.error.reason) == (pb.FRAME_OUTCOME_FAILED, cause)
        assert failed.error.message
        good = [stream.track(2 * index + 1, walk_jpegs()[index]) for stream in (clean, troubled)]
        assert without_timing(good[0]) == without_timing(good[1])


@pytest.mark.parametrize(
    "box", [(math.nan, 0, 9, 9), (0, 0, math.inf, 9), (5, 5, 0, 9), (5, 5, 9, -9), (400, 0, 9, 9)]
)
def test_bad_boxes_are_refused(stream, box):
    stream.add("a", START)
    stream.walk([0])
    refusals = [stream.add("b", box), stream.add("b", box, at=0), stream.correct("a", box)]
    assert {each.error.reason for each in refusals} == {pb.ERROR_REASON_INVALID_BOX}
    assert list(boxes(stream.walk([1])[0])) == ["a"]


def test_a_box_outside_the_first_frame_is_reported_with_that_frame(stream):
    stream.add("a", START)
    assert stream.add("b", (400, 0, 9, 9)).pending
    (result,) = stream.walk([0])
    (failure,) = result.failed_commands
    assert (failure.target_id, failure.error.reason) == ("b", pb.ERROR_REASON_INVALID_BOX)
    assert list(boxes(result)) == ["a"]


def test_bad_target_ids_are_refused(stream):
    stream.add("a", START)
    assert stream.add("a", START).error.reason == pb.ERROR_REASON_DUPLICATE_TARGET
    assert stream.correct("b", START).error.reason == pb.ERROR_REASON_UNKNOWN_TARGET
    assert stream.remove("b").error.reason == pb.ERROR_REASON_UNKNOWN_TARGET
    assert stream.add("", START).error.reason == pb.ERROR_REASON_INVALID_REQUEST
    assert stream.add("é" * 129, START).error.reason == pb.ERROR_REASON_INVALID_REQUEST
    assert stream.command("a").error.reason == pb.ERROR_REASON_INVALID_REQUEST


def test_messages_out_of_order_are_refused_and_the_session_goes_on(stream):
    stream.last_command_id = 10
    stream.add("a", START)
    stream.walk([5])
    assert stream.walk([3])[0].error.reason == pb.ERROR_REASON_OUT_OF_ORDER
    stream.last_command_id = 3
    assert stream.remove("a").error.reason == pb.ERROR_REASON_OUT_OF_ORDER
    stream.last_command_id = 10
    assert stream.add("b", START).error.reason == pb.ERROR_REASON_OUT_OF_ORDER
    stream.send(open=pb.Open())
    assert stream.receive("error").reason == pb.ERROR_REASON_OUT_OF_ORDER
    assert list(boxes(stream.walk([6])[0])) == ["a"]


def test_a_malformed_message_is_answered_and_the_session_goes_on(server):
    frame = pb.TrackRequest(frame={"image": walk_jpegs()[0]})
    requests = [
        pb.TrackRequest(open={}).SerializeToString(),
        b"\xff\xff",
        frame.SerializeToString(),
    ]
    with channel_to(server.address) as channel:
        track = channel.stream_stream("/keepsight.v1.TrackingService/Track")
        responses = map(pb.TrackResponse.FromString, track(iter(requests), TIMEOUT))
        assert [each.WhichOneof("kind") for each in responses] == [
            "opened",
            "error",
            "frame_result",
        ]


@pytest.mark.parametrize(
    ("message", "cause", "hint"),
    [
        ({"frame": {"image": b"x"}}, "INVALID_REQUEST", "must be Open"),
        ({"open": {"settings": {"tracker": "x" * 99_999}}}, "UNKNOWN_TRACKER", "sentry"),
        ({"open": {"settings": {"parameters": {"x": 1}}}}, "INVALID_PARAMETER", "valid ones"),
        ({"open": {"settings": {"parameters": MANY_PARAMETERS}}}, "INVALID_PARAMETER", "256"),
        ({"open": {"settings": {"lost_timeout_seconds": math.nan}}}, "INVALID_PARAMETER", "lost"),
        ({"open": {"settings": {"rotation_degrees": 45}}}, "INVALID_REQUEST", "rotation"),
        ({"open": {"settings": {"codec": 9}}}, "INVALID_REQUEST", "codec"),
        ({"open": {"settings": {"labels": {"k": "v" * 257}}}}, "INVALID_REQUEST", "256 bytes"),
        ({"open": {"session_id": "s" * 257}}, "INVALID_REQUEST", "256 bytes"),
        ({"open": {"mode": pb.OPEN_MODE_RESUME}}, "INVALID_REQUEST", "session's id"),
    ],
)
def test_a_bad_open_ends_the_call_with_its_cause(server, dial, message, cause, hint):
    stream = dial(server)
    stream.send(**message)
    error = stream.failure()
    assert (error.code(), reason(error)) == (Status.INVALID_ARGUMENT, f"ERROR_REASON_{cause}")
    assert hint in error.details()


def test_a_raw_4k_frame_fits_in_a_message(stream):
    stream.add("a", (1000, 1000, 80, 80))
    raw = {"format": pb.PIXEL_FORMAT_BGR, "width": 4096, "height": 2160}
    result = stream.track(0, raw=raw | {"data": bytes(4096 * 2160 * 3)})
    assert result.outcome == pb.FRAME_OUTCOME_TRACKED


def test_a_message_over_the_limit_ends_the_stream_but_not_the_session(server, dial, stream):
    stream.add("a", START)
    stream.send(frame={"image": bytes(stream.opened.limits.max_message_bytes + 1)})
    assert stream.failure().code() == Status.RESOURCE_EXHAUSTED
    resumed = dial(server).open(stream.opened.session_id, pb.OPEN_MODE_RESUME)
    assert list(boxes(resumed.walk([1])[0])) == ["a"]
