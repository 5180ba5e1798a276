"""Raw frames are read in place, and mean what protobuf says they mean."""

from dataclasses import asdict

from hypothesis import given, settings
from hypothesis import strategies as st

from keepsight.v1 import tracking_pb2 as pb
from keepsight_server.api.raw_frames import raw_frame_in
from keepsight_server.media.frames import Incoming

SIDES = st.integers(0, 2**32 - 1)
FRAMES = st.builds(
    pb.Frame,
    frame_id=st.integers(0, 2**64 - 1),
    capture_time_us=st.none() | st.integers(-(2**63), 2**63 - 1),
    discontinuity=st.sampled_from(pb.Discontinuity.values()),
    raw=st.builds(
        pb.RawImage,
        format=st.sampled_from(pb.PixelFormat.values()),
        width=SIDES,
        height=SIDES,
        data=st.binary(min_size=1).map(lambda data: data * 50),
    ),
)


def meaning(frame):
    return asdict(frame) | {"data": bytes(frame.pixels), "pixels_start": 0}


@settings(derandomize=True, deadline=None, database=None)
@given(FRAMES)
def test_a_raw_frame_is_read_without_a_copy_unless_more_or_less_follows(message):
    request = pb.TrackRequest(frame=message).SerializeToString()
    frame = raw_frame_in(request, 0.0)
    assert frame.pixels.obj is request
    assert meaning(frame) == meaning(Incoming.of(message, 0.0))
    assert frame.as_still().raw == message.raw
    amendment = pb.TrackRequest(frame={"frame_id": 7}).SerializeToString()
    assert raw_frame_in(request + amendment, 0.0) is None
    assert raw_frame_in(request[:-1], 0.0) is None
