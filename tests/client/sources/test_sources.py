import io
import itertools
import logging
import time
import traceback

import av
import pytest

from keepsight_client import SourceError
from keepsight_client.sources import open_source
from tests.client.cameras import PASSWORD, RtspCamera, mjpeg_camera, serving, streaming
from tests.client.footage import (
    JPEGS,
    PICTURES,
    RATE,
    add_video_stream,
    encode,
    write_folder,
    write_video,
)
from tests.support.encodings import jpeg
from tests.support.servers import free_port


def test_a_folder_is_read_in_natural_order_without_stray_files(tmp_path):
    folder = write_folder(tmp_path / "Überwachung [1]", "画像{}.JPG")
    for stray in ("Thumbs.db", "notes.txt", "._画像1.JPG", ".DS_Store"):
        (folder / stray).write_bytes(b"stray")
    (folder / "old.jpg").mkdir()

    with open_source(folder, rate=10) as source:
        frames = list(source)

    assert [frame.data for frame in frames] == JPEGS
    assert [frame.time for frame in frames[:3]] == [0, 0.1, 0.2]


def test_a_data_set_sequence_is_read_from_its_picture_folder(tmp_path):
    write_folder(tmp_path / "img1")
    assert open_source(tmp_path).frame_count == len(JPEGS)


@pytest.mark.parametrize(
    ("name", "encoder", "codec"),
    [
        ("12:00.mp4", "libx264", "h264"),
        ("a.mkv", "libx265", "h265"),
        ("a.ts", "libx264", "h264"),
        ("a.h264", "libx264", "h264"),
    ],
)
def test_video_is_passed_through_as_annex_b(tmp_path, monkeypatch, name, encoder, codec):
    write_video(tmp_path / name, encoder)
    monkeypatch.chdir(tmp_path)

    with open_source(name) as source:
        frames = list(source)

    assert (source.codec, source.live, source.rate) == (codec, False, RATE)
    assert all(frame.data.startswith((b"\0\0\0\1", b"\0\0\1")) for frame in frames)
    assert [frame.time for frame in frames] == pytest.approx([i / RATE for i in range(len(JPEGS))])
    assert frames[0].keyframe
    assert not frames[1].keyframe


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.mp4", None, "No such file"),
        ("empty.mp4", b"", "not a video"),
        ("noise.mp4", bytes(range(256)) * 20, "not a video"),
        ("labels.txt", b"1,2,3,4\n" * 2000, "video"),
    ],
    ids=["missing", "empty", "noise", "text"],
)
def test_a_file_that_is_no_video_is_named(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SourceError, match=f"{name}.*{cause}"):
        open_source(tmp_path / name)


def test_a_folder_without_images_says_so(tmp_path):
    with pytest.raises(SourceError, match="holds no JPEG"):
        open_source(tmp_path)


def test_an_rtsp_camera_that_drops_is_redialled_and_the_gap_marked(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    camera = RtspCamera(tmp_path)
    with camera:
        source = open_source(camera.url, timeout=30)
        frames = iter(source)
        before = list(itertools.islice(frames, 5))
    with camera, source:
        after = next(frame for frame in frames if frame.gap)

    assert (source.live, source.codec) == (True, "h264")
    assert before[0].keyframe
    assert not any(frame.gap for frame in before)
    assert after.keyframe
    assert after.time > before[-1].time
    assert "reconnecting" in caplog.text
    assert PASSWORD not in caplog.text + repr(source) + source.name


def test_a_wrong_rtsp_password_is_named_and_not_shown(tmp_path):
    with RtspCamera(tmp_path) as camera, pytest.raises(SourceError, match="refused") as caught:
        open_source(camera.url.replace("viewer", "stranger"), timeout=30)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_an_mjpeg_camera_is_passed_through_until_it_stays_away():
    frames = []
    with (
        mjpeg_camera(frames_per_connection=20) as url,
        open_source(url, timeout=30, reconnect_timeout=0.5) as source,
        pytest.raises(SourceError, match="did not come back") as caught,
    ):
        for frame in source:
            frames.append(frame)

    assert [frame.data for frame in frames] == JPEGS
    assert [index for index, frame in enumerate(frames) if frame.gap] == [20]
    assert all(one.time < other.time for one, other in itertools.pairwise(frames))
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_a_camera_whose_clock_is_set_keeps_to_unix_time():
    stream = io.BytesIO()
    with av.open(stream, "w", "mpegts") as container:
        video = add_video_stream(container, "libx264", PICTURES[0])
        for index, picture in enumerate(PICTURES):
            container.mux(encode(video, picture, index + 3600 * RATE * (index >= 10)))

    started = time.time()
    with serving(streaming(stream.getvalue())) as url, open_source(url, timeout=30) as source:
        times = [frame.time for frame in itertools.islice(source, 20)]

    assert times == sorted(times)
    assert started <= times[0] < times[-1] < time.time() + 1


def test_exif_rotation_is_left_to_the_server(tmp_path):
    (tmp_path / "phone.jpg").write_bytes(jpeg(PICTURES[0], orientation=6))
    with open_source(tmp_path / "phone.jpg") as source:
        assert source.rotation == 0


def test_the_error_of_an_unreachable_camera_chains_no_password():
    with pytest.raises(SourceError, match=r"rtsp://\*\*\*@127.0.0.1.*refused") as caught:
        open_source(f"rtsp://admin:{PASSWORD}@127.0.0.1:{free_port()}/door")
    assert caught.value.__context__ is None


def test_a_mistyped_or_very_long_url_shows_no_password():
    address = f"127.0.0.1:{free_port()}"
    for url in (f"admin:{PASSWORD}@{address}/door", f"http://{address}/?key={PASSWORD * 30}"):
        with pytest.raises(SourceError) as caught:
            open_source(url)
        assert PASSWORD not in str(caught.value)
