"""The session's plain types mean what the messages mean, there and back."""

from hypothesis import given, settings
from hypothesis import strategies as st

from keepsight.v1 import tracking_pb2 as pb
from keepsight_server.api.track_messages import read_request
from keepsight_server.errors import Reason
from keepsight_server.messages import requests, results, storage
from keepsight_server.session.pending import CommandState
from keepsight_server.session.results import FrameOutcome, Resume, TargetState
from keepsight_server.telemetry import metrics
from tests.server.session.camera import stills
from tests.support.stubs import INTERVAL_US, START, WALK, boxes

repeatable = settings(derandomize=True, deadline=None, database=None, max_examples=50)
IDS, SIDES = st.integers(0, 2**64 - 1), st.integers(0, 2**32 - 1)
TIMES = st.none() | st.integers(-(2**63), 2**63 - 1)
RAW_FRAMES = st.builds(
    pb.Frame,
    frame_id=IDS,
    capture_time_us=TIMES,
    discontinuity=st.sampled_from(pb.Discontinuity.values()),
    damaged=st.booleans(),
    raw=st.builds(
        pb.RawImage,
        format=st.sampled_from(pb.PixelFormat.values()),
        width=SIDES,
        height=SIDES,
        data=st.binary(min_size=1).map(lambda data: data * 50),
    ),
)
PLACEMENTS = st.fixed_dictionaries(
    {"box": st.builds(pb.Box, x=st.floats(-9, 9), width=st.floats(0, 99))},
    optional={"drawn_on": st.builds(pb.Size, width=SIDES, height=SIDES)},
)
CORRECTIONS = st.builds(
    lambda fields, forget: fields | {"forget_appearance": forget}, PLACEMENTS, st.booleans()
)
HEADS = {"command_id": IDS, "target_id": st.text(), "at_frame_id": st.none() | IDS}
COMMANDS = st.builds(pb.Command, **HEADS, at_time_us=TIMES, add=PLACEMENTS) | st.builds(
    pb.Command, **HEADS, at_time_us=TIMES, correct=CORRECTIONS
)


@repeatable
@given(RAW_FRAMES)
def test_a_raw_frame_means_what_protobuf_says(message):
    request = pb.TrackRequest(frame=message).SerializeToString()
    frame = read_request(request)
    assert frame == requests.read_frame(message, frame.arrived)
    assert (frame.data, frame.damaged) == (message.raw.data, message.damaged)
    assert requests.still_frame_message(frame).raw == message.raw
    amendment = pb.TrackRequest(frame={"frame_id": 7}).SerializeToString()
    assert read_request(request + amendment).frame_id == 7
    assert read_request(request[:-1]).reason is Reason.INVALID_REQUEST


@repeatable
@given(COMMANDS)
def test_a_pending_command_is_stored_as_it_was_sent(message):
    assert requests.pending_command_message(requests.read_command(message)) == message


def test_a_snapshot_reads_back_as_it_was_taken():
    camera = stills(tracker="kcf", labels={"site": "north"}, end_on_exit=True)
    camera.command("add", START)
    camera.command("add", (400, 0, 9, 9), "outside")
    tracked = camera.play(0, 6)
    camera.command("add", START)
    camera.command("correct", boxes(tracked[3])["a"], at_frame_id=3)
    camera.command("add", WALK.boxes[9], "by id", at_frame_id=9)
    camera.command("add", WALK.boxes[9], "by time", at_time_us=9 * INTERVAL_US)
    taken = camera.session.snapshot(final=True)
    states = [CommandState.SHIFT, CommandState.AWAITING_FRAME, CommandState.AWAITING_TIME]
    assert [each.state for each in taken.record.commands.pending] == states
    assert taken.results[0].failed_commands

    read = storage.read_snapshot(storage.seal(storage.snapshot_message(taken, "worker")))
    assert read._replace(frames=()) == taken._replace(frames=())
    assert [each.data for each in read.frames] == [each.image for each in camera.frames[:6]]


def test_a_state_from_a_later_release_is_read_as_lost():
    assert results.read_target(pb.Target(state=99)).state is TargetState.LOST


def test_every_outcome_state_and_resume_has_its_metric_label():
    assert set(metrics.FRAMES.values) == set(FrameOutcome)
    assert set(metrics.TARGETS.values) == set(TargetState) - {TargetState.ENDED}
    assert set(metrics.OPENS.values) > set(Resume)
