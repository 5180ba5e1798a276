import tracemalloc
from dataclasses import astuple

import numpy as np
import pytest

from keepsight_server.media.decoding import DecodeError, DecodeReason, VideoDecoder
from tests.support.encodings import difference, grey, smooth_picture, video_packets

PICTURES = [np.roll(smooth_picture(162, 118), 9 * index, axis=1) for index in range(8)]
START_CODE = b"\0\0\1"

pytestmark = pytest.mark.parametrize("codec", ["h264", "h265"])


def decode_all(decoder, packets):
    return [each for packet in packets for each in decoder.decode(*packet)] + decoder.flush()


def assert_shows(decoded, indices, pictures=PICTURES):
    assert [tag for tag, _ in decoded] == list(indices)
    for tag, frame in decoded:
        assert difference(frame, pictures[tag]) < 3.5
        assert not frame.damaged


def damaged(decoded):
    return [tag for tag, frame in decoded if frame.damaged]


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
    assert [astuple(decoder.probe(data))[:3] for data, _ in packets] == [
        (False, 0, 0),
        (False, 0, 0),
        (True, 162, 118),
        (False, 162, 118),
        (True, 96, 64),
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


def test_a_fork_knows_the_parameter_sets_and_leaves_its_parent_alone(codec):
    packets = video_packets(PICTURES, codec, keyframes=4)
    later = [(slices_only(data), index) for data, index in packets[4:]]
    decoder = VideoDecoder(codec)
    decoder.decode(*packets[0])
    fork = decoder.fork()
    assert_shows(decode_all(fork, later), range(4, 8))
    fork.probe(video_packets([smooth_picture(96, 64)], codec)[0][0])
    assert_shows(decode_all(decoder, packets[1:4]), range(1, 4))
    assert_shows(decode_all(decoder, later), range(4, 8))


def test_a_cut_packet_damages_the_pictures_up_to_the_next_keyframe(codec):
    noisy = np.random.default_rng(0).integers(0, 256, PICTURES[0].shape, np.uint8)
    packets = video_packets([PICTURES[0], noisy, *PICTURES[2:]], codec, keyframes=4)
    packets[1] = (packets[1][0][: len(packets[1][0]) // 2], 1)
    decoded = decode_all(VideoDecoder(codec), packets)
    assert damaged(decoded) == [1, 2, 3]
    assert_shows(decoded[4:], range(4, 8))


@pytest.mark.parametrize("b_frames", [0, 2])
def test_decoding_goes_on_after_a_gap_and_says_which_pictures_are_damaged(codec, b_frames):
    packets = video_packets(PICTURES * 2, codec, keyframes=10, b_frames=b_frames)
    sent = [*packets[:4], (*packets[5], True), *packets[6:]]
    decoded = decode_all(VideoDecoder(codec), sent)
    assert [tag for tag, _ in decoded] == sorted(packet[1] for packet in sent)
    assert damaged(decoded) == sorted(tag for _, tag in packets[5:10])


def test_a_gap_just_before_a_keyframe_damages_nothing(codec):
    packets = video_packets(PICTURES, codec, keyframes=4)
    decoded = decode_all(VideoDecoder(codec), [*packets[:3], (*packets[4], True), *packets[5:]])
    assert_shows(decoded, [0, 1, 2, 4, 5, 6, 7])


@pytest.mark.parametrize("zeros", [1, 2, 3, 40])
@pytest.mark.parametrize("short_start_codes", [False, True])
def test_zeros_may_follow_a_packet(codec, zeros, short_start_codes):
    packets = [
        (data[short_start_codes:] + bytes(zeros), index)
        for data, index in video_packets(PICTURES, codec, keyframes=4)
    ]
    decoder = VideoDecoder(codec)
    assert [decoder.probe(data).keyframe for data, _ in packets] == [True, False, False, False] * 2
    assert_shows(decode_all(decoder, packets), range(8))


@pytest.mark.parametrize("content", [b"\x00\x00\x03\x00\x80", b"\x4f\xff\xff\xff\xff\xff"])
def test_an_unused_malformed_parameter_set_costs_no_picture(codec, content):
    malformed = START_CODE + {"h264": b"\x68", "h265": b"\x44\x01"}[codec] + content
    packets = [
        (data.removesuffix(slices_only(data)) + malformed + slices_only(data), index)
        for data, index in video_packets(PICTURES, codec, keyframes=4)
    ]
    assert_shows(decode_all(VideoDecoder(codec), packets), range(8))


def test_an_unused_parameter_set_is_not_held_to_the_size_limit(codec):
    too_wide, _ = video_packets([np.zeros((64, 8208, 3), np.uint8)], codec)[0]
    replaced_at_once = too_wide.removesuffix(slices_only(too_wide))
    (first, _), *rest = video_packets(PICTURES, codec)
    assert_shows(decode_all(VideoDecoder(codec), [(replaced_at_once + first, 0), *rest]), range(8))


def test_parameter_sets_may_come_in_packets_of_their_own(codec):
    packets = []
    for data, index in video_packets(PICTURES, codec, keyframes=4):
        if index % 4 == 0:
            packets.append((data.removesuffix(slices_only(data)), -1))
        packets.append((slices_only(data), index))
    assert_shows(decode_all(VideoDecoder(codec), packets), range(8))


def test_intra_refresh_is_withheld_until_the_picture_is_whole(codec):
    pictures = [np.roll(smooth_picture(320, 128), index, axis=0) for index in range(36)]
    packets = video_packets(pictures, codec, keyframes=12, more="intra-refresh=1:ref=1")
    decoded = decode_all(VideoDecoder(codec), packets[12:])
    gradual = [VideoDecoder(codec).probe(packets[index][0]).gradual for index in (0, 12)]
    assert gradual == [False, codec == "h264"]
    # x264 says when the refresh is complete. x265 does not, so its pictures stay in doubt.
    first, doubted = {"h264": (23, []), "h265": (24, list(range(24, 36)))}[codec]
    assert ([tag for tag, _ in decoded], damaged(decoded)) == (list(range(first, 36)), doubted)
    assert all(difference(frame, pictures[tag]) < 8 for tag, frame in decoded)


def test_a_still_scene_joined_between_keyframes_gives_no_grey_pictures(codec):
    packets = video_packets([PICTURES[0]] * 8, codec, keyframes=6)
    parameter_sets = packets[0][0].removesuffix(slices_only(packets[0][0]))
    decoded = decode_all(VideoDecoder(codec), [(parameter_sets + p, i) for p, i in packets[2:]])
    assert_shows(decoded, [6, 7], [PICTURES[0]] * 8)


def test_memory_is_estimated_from_the_parameter_sets_before_decoding(codec):
    def estimate(*arguments, **options):
        keyframe, _ = video_packets([smooth_picture(640, 480)], codec, *arguments, **options)[0]
        return decoder.probe(keyframe).memory_bytes, keyframe

    decoder, picture_bytes = VideoDecoder(codec), 640 * 480 * 1.5
    lean, _ = estimate(more="ref=1")
    assert 3 * picture_bytes < lean < 15 * picture_bytes
    assert estimate("yuv444p10le", more="ref=1")[0] > lean + 9 * picture_bytes
    many, keyframe = estimate(more="ref=6")
    assert many > lean + 4 * picture_bytes
    assert (decoder.needed_bytes, decoder.memory_bytes) == (many, 0)
    decoder.decode(keyframe, 0)
    assert decoder.memory_bytes == many
    decoder.reset()
    assert decoder.memory_bytes == 0


def test_a_packet_of_too_many_parts_is_refused(codec):
    (keyframe, _), (other, _) = video_packets(PICTURES[:2], codec)
    parameter_sets = keyframe.removesuffix(slices_only(keyframe))
    for data, cause in (
        (START_CODE * 9000, "8,192 NAL units"),
        (parameter_sets * 40, "64 parameter sets"),
        (keyframe + other * 2, "3 pictures"),
    ):
        with pytest.raises(DecodeError, match=cause):
            VideoDecoder(codec).probe(data)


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
