"""Ways of writing H.264 that H.265 has no counterpart to."""

import numpy as np
import pytest

from keepsight_server.media.decoding import VideoDecoder
from tests.support.encodings import difference, smooth_picture, video_packets, without_sei

PICTURES = [np.roll(smooth_picture(162, 120), 3 * index, axis=1) for index in range(16)]


def test_decoding_starts_at_an_i_picture_that_is_no_idr():
    packets = video_packets(PICTURES, "h264", b_frames=1, keyframes=7, more="open-gop=1:ref=4")
    packets = [(without_sei(data), index) for data, index in packets]
    decoder = VideoDecoder("h264")
    starts = [at for at, (data, _) in enumerate(packets) if decoder.probe(data).keyframe]
    assert [packets[at][1] for at in starts] == [0, 7, 14]
    assert b"\0\0\1\x65" not in packets[starts[1]][0]
    decoded = [each for packet in packets[starts[1] :] for each in decoder.decode(*packet)]
    decoded += decoder.flush()
    assert [index for index, _ in decoded] == list(range(7, 16))
    for index, frame in decoded:
        assert difference(frame, PICTURES[index]) < 3.5
        assert not frame.damaged


@pytest.mark.parametrize(
    "settings",
    [
        "interlaced=1",
        "cqm=jvt:8x8dct=1",
        "sar=5/7:overscan=show:chromaloc=1:colorprim=bt709",
        "bitrate=500:nal-hrd=vbr:vbv-maxrate=900:vbv-bufsize=900",
        "b-pyramid=normal:slices=3",
    ],
)
def test_the_headers_say_what_the_decoder_finds(settings):
    keyframe, _ = video_packets(PICTURES[:1], "h264", b_frames=3, more=settings)[0]
    decoder = VideoDecoder("h264")
    info, depth = decoder.probe(keyframe), decoder.reorder_depth_of(keyframe)
    assert decoder.decode(keyframe, 0) == []
    assert depth == decoder.reorder_depth > 0
    ((_, frame),) = decoder.flush()
    assert (info.width, info.height) == (frame.width, frame.height) == (162, 120)
