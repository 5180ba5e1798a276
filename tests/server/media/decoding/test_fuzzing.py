"""Whatever bytes arrive, the answer is a frame or a DecodeError."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepsight_server.media.decoding import DecodeError, ImageDecoder, VideoDecoder
from tests.support.encodings import COLOUR_IMAGES, smooth_picture, video_packets
from tests.support.mutations import mutations

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)
PICTURE = smooth_picture(32, 24)
IMAGES = [encode(PICTURE) for encode in COLOUR_IMAGES.values()]


@seeded
@given(st.sampled_from(IMAGES).flatmap(mutations), st.sampled_from([1, 2, 8]))
def test_an_image_that_decodes_has_the_size_that_its_header_gave(data, reduction):
    with suppress(DecodeError):
        frame = ImageDecoder().decode(data, reduction)
        assert (frame.width, frame.height) == ImageDecoder().measure(data)


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_a_stream_recovers_from_any_packet(codec):
    packets = video_packets([smooth_picture(64, 64)] * 4, codec, keyframes=2, more="info=0")

    @seeded
    @given(st.sampled_from([data for data, _ in packets]).flatmap(mutations))
    def check(mutated):
        decoder = VideoDecoder(codec)
        decoder.decode(*packets[0])
        with suppress(DecodeError):
            decoder.decode(mutated, 1)
        decoded = [each for packet in packets[2:] for each in decoder.decode(*packet)]
        tag, frame = (decoded + decoder.flush())[-1]
        assert (tag, frame.width, frame.height) == (3, 64, 64)

    check()
