"""Random messages in random orders: one answer each, sane boxes, and never a fault."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from keepsight.v1 import tracking_pb2 as pb
from tests.support.servers import ServerProcess
from tests.support.stubs import Stream, jpeg, walk_jpegs, walk_packets

coordinates = st.floats(-50, 400) | st.sampled_from([math.nan, math.inf, 0, 1e30, 1, 4])
plausible = st.fixed_dictionaries(
    {"x": st.floats(-3, 30), "y": st.floats(-3, 30)}
    | dict.fromkeys(("width", "height"), st.floats(4, 300))
)
wild = st.fixed_dictionaries(dict.fromkeys(("x", "y", "width", "height"), coordinates))
placing = st.fixed_dictionaries({"box": plausible | plausible | wild})
commands = st.tuples(
    st.just("command"),
    st.sampled_from("abc"),
    st.sampled_from(["add", "add", "correct", "remove"]),
    placing,
    st.none() | st.integers(-12, 3),
)
frames = st.tuples(
    st.sampled_from(["good"] * 6 + ["cut", "resized", "gap", "jump", "resent"]),
    st.tuples(st.integers(1, 400), st.integers(1, 300)),
)
steps = st.lists(
    frames | frames | commands | st.sampled_from([("flush",), ("resume",)]),
    min_size=15,
    max_size=45,
)


def frame_for(kind, size, index, video):
    frame = pb.Frame(frame_id=index, image=walk_jpegs()[index])
    if video:
        frame.CopyFrom(walk_packets("h264", 3)[index])
    if kind == "cut" and video:
        frame.packet.data = frame.packet.data[: size[0]]
    elif kind == "cut":
        frame.image = frame.image[: size[0] * 9]
    elif kind == "resized":
        frame.image = jpeg(np.random.default_rng(index).integers(0, 256, (*size, 3), np.uint8))
    marks = {"gap": pb.DISCONTINUITY_GAP, "jump": pb.DISCONTINUITY_CLOCK_JUMP}
    frame.discontinuity = marks.get(kind, 0)
    return frame


def converse(address, script, video, keep_latest):
    """Returns the frame ids sent, the command count, and every response."""
    options = {"codec": pb.CODEC_H264 if video else 0, "overload_policy": 1 + keep_latest}
    stream = Stream(address).open(settings=options)
    sent, responses, index = [], [], 0
    try:
        for kind, *details in script:
            if kind == "command":
                target_id, action, box, offset = details
                at = None if offset is None else max(index + offset, 0)
                stream.send_command(target_id, at, **{action: {} if action == "remove" else box})
            elif kind == "flush":
                stream.send(flush={})
            elif kind == "resume":
                responses += stream.finish()
                stream.cancel()
                stream = Stream(address).open(stream.opened.session_id, pb.OPEN_MODE_RESUME)
                assert stream.opened.resume == pb.RESUME_EXACT
            else:
                index -= kind == "resent" and index > 0 and not video
                stream.send(frame=frame_for(kind, details[0], index, video))
                sent.append(index)
                index += 1
        return sent, stream.last_command_id, responses + stream.finish(close=True)
    finally:
        stream.cancel()


@pytest.fixture(scope="module", params=["as shipped", "bounds checked"])
def target_server(request, tmp_path_factory):
    if request.param == "as shipped":
        yield request.getfixturevalue("server")
        return
    # Numba's cache does not tell kernels with bounds checks from those without.
    cache = request.config.cache.mkdir("numba-boundscheck")
    environment = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(cache)}
    with ServerProcess(tmp_path_factory.mktemp("checked"), environment) as server:
        yield server


@pytest.mark.timeout(600)
@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(script=steps, video=st.booleans(), keep_latest=st.booleans())
def test_any_order_of_messages_is_answered_once(target_server, script, video, keep_latest):
    sent, command_count, responses = converse(target_server.address, script, video, keep_latest)
    results = [each.frame_result for each in responses if each.HasField("frame_result")]
    answers = [each.command_result for each in responses if each.HasField("command_result")]
    answered = [result.frame_id for result in results]
    assert Counter(answered) == Counter(sent) if video else answered == sent
    assert [answer.command_id for answer in answers] == list(range(1, command_count + 1))
    for result in results:
        assert (result.outcome == pb.FRAME_OUTCOME_FAILED) == result.HasField("error")
        assert not result.targets or result.outcome == pb.FRAME_OUTCOME_TRACKED
        for target in result.targets:
            box = target.box
            assert all(map(math.isfinite, (box.x, box.y, box.width, box.height)))
            assert min(box.width, box.height) > 0
            assert 0 <= target.confidence <= 1
