import tracemalloc

import numpy as np
import pytest

from keepsight_server.decoding import DecodeError, DecodeReason, PacketInfo, VideoDecoder
from tests.decoding.encodings import difference, grey, smooth_picture, video_packets

PICTURES = [np.roll(smooth_picture(162, 118), 9 * index, axis=1) for index in range(8)]
START_CODE = b"\0\0\1"

pytestmark = pytest.mark.parametrize("codec", ["h264", "h265"])


def decode_all(decoder, packets):
    return [each for packet in packets for each in decoder.decode(*packet)] + decoder.flush()


def assert_shows(decoded, indices, pictures=PICTURES):
    assert [tag for tag, _ in decoded] == list(indices)
    for tag, frame in decoded:
        assert difference(frame, pictures[tag]) < 3.5


def slices_only(packet):
    return packet[packet.rindex(START_CODE) :]


@pytest.mark.parametrize(
    "pixel_format", ["yuv420p", "yuvj420p", "yuv422p", "yuv444p", "yuv420p10le", "yuv422p10le"]
)
@pytest.mark.parametrize("bt709", [False, True])
def test_every_pixel_format_shows_the_same_picture(codec, pixel_format, bt709):
    packets = video_packets(PICTURES[:2], codec, pixel_format, bt709=bt709)
    assert_shows(decode_all(VideoDecoder(codec), packets), range(2))


def test_monochrome_video_shows_the_grey_picture(codec):
    decoded = decode_all(VideoDecoder(codec), video_packets(PICTURES[:2], codec, "gray"))
    assert_shows(decoded, range(2), [grey(picture) for picture in PICTURES])


def test_without_b_frames_each_packet_gives_its_picture_at_once(codec):
    decoder = VideoDecoder(codec)
    for data, index in video_packets(PICTURES, codec):
        assert_shows(decoder.decode(data, index), [index])
    assert decoder.reorder_depth == 0


def test_b_frames_come_out_in_display_order_with_their_own_tags(codec):
    packets = video_packets(PICTURES, codec, b_frames=2)
    assert [index for _, index in packets] != list(range(8))
    decoder = VideoDecoder(codec)
    assert decoder.decode(*packets[0]) == []
    assert decoder.reorder_depth > 0
    assert_shows(decode_all(decoder, packets[1:]), range(8))


@pytest.mark.parametrize("b_frames", [0, 2])
def test_the_reorder_depth_is_known_from_a_keyframe(codec, b_frames):
    packets = video_packets(PICTURES, codec, b_frames=b_frames)
    decoder = VideoDecoder(codec)
    decoded = [each for packet in packets[:4] for each in decoder.decode(*packet)]
    for asked in (decoder, VideoDecoder(codec)):
        assert asked.reorder_depth_of(packets[0][0]) == 4 - len(decoded)
    assert_shows(decoded + decode_all(decoder, packets[4:]), range(8))


def test_probing_finds_keyframes_and_follows_a_change_of_size(codec):
    packets = video_packets(PICTURES, codec, keyframes=4)[2:6]
    packets += video_packets([smooth_picture(96, 64)], codec)
    decoder = VideoDecoder(codec)
    assert [decoder.probe(data) for data, _ in packets] == [
        PacketInfo(False, 0, 0),
        PacketInfo(False, 0, 0),
        PacketInfo(True, 162, 118),
        PacketInfo(False, 162, 118),
        PacketInfo(True, 96, 64),
    ]
    assert [frame.width for _, frame in decode_all(decoder, packets[2:])] == [162, 162, 96]


def test_parameter_sets_that_were_sent_once_serve_a_later_keyframe(codec):
    packets = video_packets(PICTURES, codec, keyframes=4)
    later = [(slices_only(data), index) for data, index in packets[4:]]
    with pytest.raises(DecodeError, match="parameter sets"):
        VideoDecoder(codec).decode(*later[0])
    decoder = VideoDecoder(codec)
    decoder.probe(packets[0][0])
    assert_shows(decode_all(decoder, later), range(4, 8))


def test_a_cut_packet_is_refused_and_the_next_keyframe_recovers(codec):
    noisy = np.random.default_rng(0).integers(0, 256, PICTURES[0].shape, np.uint8)
    packets = video_packets([PICTURES[0], noisy, *PICTURES[2:]], codec, keyframes=4)
    decoder = VideoDecoder(codec)
    decoder.decode(*packets[0])
    with pytest.raises(DecodeError, match="cut short"):
        decoder.decode(packets[1][0][: len(packets[1][0]) // 2], 1)
    assert_shows(decode_all(decoder, packets[4:]), range(4, 8))


def test_a_cameras_malformed_sei_message_costs_no_picture(codec):
    sei = START_CODE + {"h264": b"\x06", "h265": b"\x4e\x01"}[codec] + b"\x05\xf0short\x80"
    first, *rest = video_packets(PICTURES, codec)
    packets = [first, *((sei + data, index) for data, index in rest)]
    assert_shows(decode_all(VideoDecoder(codec), packets), range(8))


def test_bytes_that_are_no_access_unit_name_the_cause(codec):
    other = video_packets(PICTURES[:1], "h264" if codec == "h265" else "h265")[0][0]
    for data, cause in ((b"", "no bytes"), (b"\0\0\x02\x9cmp4", "Annex B"), (other, "codec")):
        with pytest.raises(DecodeError, match=cause):
            VideoDecoder(codec).decode(data, 0)


def test_a_stream_that_is_too_large_is_refused_from_its_header(codec):
    data, _ = video_packets([np.zeros((64, 8208, 3), np.uint8)], codec)[0]
    with pytest.raises(DecodeError, match="8208x64") as caught:
        VideoDecoder(codec).probe(data)
    assert caught.value.reason is DecodeReason.TOO_LARGE


def test_pictures_are_not_copied(codec):
    packets = video_packets([smooth_picture(650, 480)] * 2, codec)
    decoder = VideoDecoder(codec)
    decoder.decode(*packets[0])
    tracemalloc.start()
    decoded = decoder.decode(*packets[1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(decoded) == 1
    assert peak < 650 * 480 / 10
