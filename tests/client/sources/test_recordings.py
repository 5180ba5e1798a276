"""Recordings as cameras and editors leave them: cut, joined, damaged or mirrored."""

import itertools
import re
import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from keepsight_client import SourceError
from keepsight_client.sources import open_source
from keepsight_server.media.decoding import VideoDecoder
from tests.client.cameras import serving, streaming
from tests.client.footage import PICTURES, RATE, add_video_stream, encode, read_video, write_video
from tests.support.encodings import jpeg, pixels_of, without_sei

SMALL = [cv2.resize(picture, (128, 96), interpolation=cv2.INTER_AREA) for picture in PICTURES]
TS_PACKET_BYTES = 188


def shown(source, limit=None):
    """(time, upright pixels, damaged) for each picture that the server would track."""
    frames = list(itertools.islice(source, limit))
    if source.codec is None:
        found = [(frame.time, frame.data, frame.damaged) for frame in frames]
    else:
        decoder = VideoDecoder(source.codec)
        decoded = [p for i, f in enumerate(frames) for p in decoder.decode(f.data, i, f.gap)]
        found = [
            (frames[index].time, pixels_of(picture), picture.damaged)
            for index, picture in decoded + decoder.flush()
            if not frames[index].decode_only
        ]
    turns = -source.rotation // 90
    return [(time, np.rot90(pixels, turns), damaged) for time, pixels, damaged in found]


def assert_shows(pictures, expected):
    assert len(pictures) == len(expected)
    for (_, pixels, _), original in zip(pictures, expected, strict=True):
        assert np.abs(pixels.astype(int) - original).mean() < 5


def assert_evenly_timed(pictures, rate=RATE):
    times = [time for time, _, _ in pictures]
    assert times == pytest.approx([index / rate for index in range(len(times))], abs=1e-3)


def write_stamped(file, stamps, codec="libx264", b_frames=0, **options):
    """Gives each picture its time in frames. `options` are for the container."""
    with av.open(str(file), "w", container_options=options) as container:
        stream = add_video_stream(container, codec, SMALL[0], b_frames)
        for picture, stamp in zip(SMALL, stamps, strict=False):
            container.mux(encode(stream, picture, stamp))
        container.mux(stream.encode(None))
    return file


def rewritten(file, name, change):
    """A copy of a file, with `change(index, bytes)` giving each packet's bytes or None."""
    with av.open(str(file)) as original, av.open(str(file.with_name(name)), "w") as copy:
        stream = copy.add_stream_from_template(original.streams.video[0])
        for index, packet in enumerate(each for each in original.demux(video=0) if each.size):
            if data := change(index, bytes(packet)):
                new = av.Packet(data)
                new.pts, new.dts, new.time_base = packet.pts, packet.dts, packet.time_base
                new.stream, new.is_keyframe = stream, packet.is_keyframe and data == bytes(packet)
                copy.mux(new)
    return file.with_name(name)


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_a_lost_ts_packet_costs_no_frame_and_marks_the_damage(tmp_path, codec):
    noise = np.random.default_rng(0).integers(0, 60, (20, 96, 128, 3), np.uint8)
    file = write_video(tmp_path / "a.ts", codec, pictures=list(SMALL[0] // 2 + noise))
    with av.open(str(file)) as container:
        cut = list(container.demux(video=0))[4].pos + 2 * TS_PACKET_BYTES
    file.write_bytes(file.read_bytes()[:cut] + file.read_bytes()[cut + TS_PACKET_BYTES :])

    damaged = [damaged for _, _, damaged in shown(open_source(file))]

    assert len(damaged) == 20
    assert all(damaged[4:10])
    assert not any(damaged[:2] + damaged[12:])


@pytest.mark.parametrize(("codec", "b_frames"), [("libx264", 0), ("libx264", 2), ("libx265", 2)])
def test_joined_segments_play_through(tmp_path, codec, b_frames):
    parts = [SMALL[:17], SMALL[17:]]
    files = [
        write_video(tmp_path / "a.ts", codec, b_frames, pictures=p).read_bytes() for p in parts
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(files))

    pictures = shown(open_source(tmp_path / "joined.ts"))

    assert_shows(pictures, SMALL)
    assert not any(damaged for _, _, damaged in pictures[17:])
    assert_evenly_timed(pictures)


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize("starts", [(0, 15), (500 * RATE, 0)], ids=["overlap", "far earlier"])
def test_times_run_on_wherever_the_next_segment_starts(tmp_path, starts, b_frames):
    parts = [
        write_stamped(tmp_path / "a.ts", range(start, start + 20), b_frames=b_frames).read_bytes()
        for start in starts
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))

    pictures = shown(open_source(tmp_path / "joined.ts"))

    assert len(pictures) == 40
    assert_evenly_timed(pictures)


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize(("place", "seconds"), [(6, 0), (10, 0), (32, 0), (10, 3600), (14, 3600)])
def test_one_wrong_timestamp_is_mended(tmp_path, b_frames, place, seconds):
    file = write_video(tmp_path / "a.ts", b_frames=b_frames, pictures=SMALL)
    data = bytearray(file.read_bytes())
    header = [each.start() for each in re.finditer(b"\0\0\1\xe0", data)][place]
    ticks = seconds * 90_000
    pts = (ticks >> 15 << 17 | 1 << 16) | (ticks & 0x7FFF) << 1 | 1  # with its marker bits
    data[header + 10 : header + 14] = pts.to_bytes(4)
    file.write_bytes(data)

    assert_evenly_timed(shown(open_source(file)))


@pytest.mark.parametrize(
    ("name", "codec", "b_frames"),
    [
        ("a.avi", "libx264", 0),
        ("a.avi", "mpeg4", 0),
        ("a.mkv", "libx264", 3),
        ("a.ts", "libx264", 3),
    ],
)
def test_a_pause_in_a_recording_is_kept(tmp_path, name, codec, b_frames):
    stamps = [*range(18), *range(100, 122)]
    file = write_stamped(tmp_path / name, stamps, codec, b_frames)
    assert [round(time * RATE) for time, _, _ in shown(open_source(file))] == stamps


def test_a_given_rate_replaces_that_of_an_avi_file(tmp_path):
    file = write_video(tmp_path / "a.avi", pictures=SMALL[:6])
    assert_evenly_timed(shown(open_source(file, rate=5)), rate=5)


@pytest.mark.parametrize("name", ["a.avi", "a.asf"])
def test_b_frames_with_only_decoding_times_are_timed_in_order(tmp_path, name):
    pictures = shown(open_source(write_video(tmp_path / name, b_frames=2, pictures=SMALL)))
    assert_shows(pictures, SMALL)
    assert_evenly_timed(pictures)


def test_a_fragmented_mp4_does_not_claim_the_length_of_its_first_fragment(tmp_path):
    file = write_stamped(tmp_path / "a.mp4", range(30), movflags="frag_keyframe")
    with open_source(file) as source:
        assert source.frame_count in (None, 30)
        assert len(list(source)) == 30


@pytest.mark.parametrize("name", ["a.mkv", "a.mov"])
def test_turned_mjpeg_is_shown_upright(tmp_path, name):
    file = write_video(tmp_path / name, "mjpeg", rotation=90, pictures=SMALL[:3])
    assert_shows(shown(open_source(file)), SMALL[:3])


def test_interlaced_mjpeg_keeps_its_height(tmp_path):
    with av.open(str(tmp_path / "a.avi"), "w") as container:
        stream = add_video_stream(container, "mjpeg", SMALL[0])
        for index, picture in enumerate(SMALL[:3]):
            packet = av.Packet(jpeg(picture[::2]) + jpeg(picture[1::2]))
            packet.stream, packet.time_base = stream, Fraction(1, RATE)
            packet.pts = packet.dts = index
            container.mux(packet)

    pictures = shown(open_source(tmp_path / "a.avi"))

    assert [pixels.shape for _, pixels, _ in pictures] == [SMALL[0].shape] * 3


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("repeats_headers", [True, False])
def test_each_keyframe_starts_alone_after_a_change_of_size(tmp_path, codec, repeats_headers):
    def later_without_headers(index, data):
        return data[data.rindex(b"\0\0\1") :] if index and not repeats_headers else data

    parts = []
    for pictures in (SMALL[:5], PICTURES[:15]):
        file = write_video(tmp_path / "a.ts", codec, pictures=pictures)
        with av.open(str(file)) as container:
            packets = [bytes(packet) for packet in container.demux(video=0) if packet.size]
        parts += map(later_without_headers, itertools.count(), packets)
    joined = tmp_path / ("joined.h264" if codec == "libx264" else "joined.hevc")
    joined.write_bytes(b"".join(parts))

    source = open_source(joined)
    keyframes = [frame.data for frame in source if frame.keyframe]

    assert [VideoDecoder(source.codec).probe(data).width for data in keyframes] == [128, 320, 320]
    sps = b"\0\0\1\x67" if codec == "libx264" else b"\0\0\1\x42\x01"
    assert [data.count(sps) for data in keyframes] == [1, 1, 1]


def test_a_bad_vp9_packet_does_not_end_the_file(tmp_path, caplog):
    file = write_video(tmp_path / "a.webm", "libvpx-vp9", pictures=SMALL[:12])
    bad = rewritten(file, "bad.webm", lambda index, data: bytes(9) if index == 5 else data)

    pictures = shown(open_source(bad))

    assert [round(time * RATE) for time, _, _ in pictures] == [*range(5), *range(6, 12)]
    assert [damaged for _, _, damaged in pictures] == [False] * 5 + [True] * 6
    assert "damaged after 0.16 s" in caplog.text


def test_a_file_with_no_decodable_picture_says_so(tmp_path):
    file = write_video(tmp_path / "a.webm", "libvpx-vp9", pictures=SMALL[:3])
    with pytest.raises(SourceError, match="none of its pictures"):
        list(open_source(rewritten(file, "cut.webm", lambda index, data: index and data)))


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_mpeg_ps_with_b_frames_is_timed_in_order(tmp_path, codec):
    tiny = [cv2.resize(picture, (64, 48), interpolation=cv2.INTER_AREA) for picture in PICTURES]
    pictures = shown(open_source(write_video(tmp_path / "a.mpg", codec, 2, pictures=tiny)))
    assert len(pictures) == len(tiny)
    assert_evenly_timed(pictures)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.h264", "libx264"), ("a.hevc", "libx265"), ("a.m4v", "mpeg4")]
)
def test_a_bare_stream_is_timed_by_the_rate_that_it_states(tmp_path, name, codec):
    file = write_video(tmp_path / name, codec, pictures=SMALL[:6], rate=5)
    assert_evenly_timed(shown(open_source(file)), rate=5)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_mirror_tag_is_honoured(tmp_path, rotation):
    file = write_video(tmp_path / "a.mp4", rotation=rotation, mirrored=True, pictures=SMALL[:3])
    assert_shows(shown(open_source(file)), SMALL[:3])


@pytest.mark.parametrize(
    ("settings", "b_frames"),
    [("keyint=10", 0), ("keyint=10:intra-refresh=1", 0), ("keyint=9:open-gop=1", 3)],
)
@pytest.mark.parametrize("change", [bytes, without_sei])
def test_a_cut_recording_starts_where_a_player_does(tmp_path, settings, b_frames, change):
    file = write_video(tmp_path / "a.ts", b_frames=b_frames, pictures=SMALL, more=settings)
    cut = rewritten(file, "cut.ts", lambda index, data: change(data) if index > 2 else None)
    played = read_video(cut)

    source = open_source(cut)
    pictures = shown(source)

    assert len(pictures) >= 20
    if played:
        differences = [np.abs(each[1].astype(int) - played[0]).mean() for each in pictures]
        assert np.argmin(differences) == 0
        assert sum(not frame.decode_only for frame in open_source(cut)) == len(pictures)


@pytest.mark.parametrize(
    ("codec", "settings", "change"),
    [
        ("libx265", "keyint=10:intra-refresh=1:ref=1", bytes),
        ("libx264", "keyint=10:open-gop=1:ref=4:bframes=1", without_sei),
    ],
)
def test_a_camera_that_sends_no_idr_gives_pictures(tmp_path, codec, settings, change):
    file = write_video(tmp_path / "a.ts", codec, pictures=SMALL, more=settings)
    cut = rewritten(file, "cut.ts", lambda index, data: change(data) if index > 2 else None)

    with serving(streaming(cut.read_bytes())) as url, open_source(url, timeout=30) as source:
        pictures = shown(source, limit=25)

    assert source.codec
    assert len(pictures) >= 15


def test_a_tag_that_is_not_utf_8_does_no_harm(tmp_path):
    video = write_video(tmp_path / "video.mkv")
    video.write_bytes(video.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    with open_source(str(video)) as source:
        assert len(list(source)) == len(PICTURES)


def test_a_file_url_names_a_local_file(tmp_path):
    file = shutil.move(write_video(tmp_path / "a.mp4", pictures=SMALL[:2]), tmp_path / "a b.mp4")
    for url in (file.as_uri(), f"file://{file}", f"file:{file}"):
        with open_source(url) as source:
            assert (source.files, source.live, len(list(source))) == ([file], False, 2)
