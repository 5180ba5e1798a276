import csv
import io
import json
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from keepsight_trackers.drawing import Scene, path
from tests.client.cameras import PASSWORD, serving, streaming
from tests.client.footage import (
    BOXES,
    JPEGS,
    PICTURES,
    RATE,
    add_video_stream,
    encode,
    is_on_target,
    read_video,
    write_folder,
    write_video,
)
from tests.support.certificates import make_certificates
from tests.support.servers import free_port

BOX = "40,100,40,40"


def read_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def follows_the_target(rows):
    boxes = [[float(row[name]) for name in ("x", "y", "width", "height")] for row in rows]
    return all(is_on_target(box, int(row["frame"])) for box, row in zip(boxes, rows, strict=True))


def test_a_folder_gives_a_csv_row_for_every_frame(keepsight, tmp_path):
    write_folder(tmp_path / "frames", "{}.JPG")

    run = keepsight("track", "frames", "--box", BOX)

    rows = read_rows(run.out)
    assert run.out.startswith("frame,target,x,y,width,height,confidence,state,occluded")
    assert [int(row["frame"]) for row in rows] == list(range(len(BOXES)))
    assert follows_the_target(rows)
    assert (rows[5]["target"], rows[5]["state"], rows[5]["occluded"]) == ("1", "TRACKING", "false")
    assert "40 frames" in run.err


@pytest.mark.parametrize("start", [1, 3, 4, 13])
def test_a_later_start_counts_frames_as_a_viewer_does(keepsight, tmp_path, start):
    write_video(tmp_path / "video.mp4", b_frames=3)
    box = ",".join(map(str, BOXES[start]))

    keepsight("track", "video.mp4", "--box", f"car={box}@{start}", "--output", "out.jsonl")

    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [row["frame"] for row in rows] == list(range(start, len(BOXES)))
    assert follows_the_target(rows)
    assert rows[0]["occluded"] is False


def test_a_target_that_leaves_is_found_again_unless_told_to_end(keepsight, tmp_path):
    home, away = (230, 100, 40, 40), (370, 100, 40, 40)
    route = [*path(home, away, 20), *path(away, away, 10), *path(away, home, 20)]
    route += path(home, home, 15)
    write_video(tmp_path / "video.mp4", pictures=list(Scene(route).frames()))
    words = ["track", "video.mp4", "--box", ",".join(map(str, home))]

    searched = read_rows(keepsight(*words).out)
    ended = read_rows(keepsight(*words, "--end-on-exit").out)

    assert list(searched[0])[-2:] == ["time", "found_again"]
    assert searched[0]["found_again"] == "false"
    assert "true" in {row["found_again"] for row in searched[30:]}
    assert ended[-1]["state"] == "ENDED"
    assert len(ended) < 35


def test_motchallenge_rows_count_from_one_and_number_the_targets(keepsight, tmp_path):
    write_video(tmp_path / "video.mp4")
    boxes = ["--box", f"car={BOX}", "--box", "tree=200,20,30,30"]

    keepsight("track", "video.mp4", *boxes, "--frames", 3, "--output", "out.txt")

    rows = np.loadtxt("out.txt", delimiter=",")
    assert rows.shape == (6, 10)
    assert rows[:2, :6].tolist() == [[1, 1, 40, 100, 40, 40], [1, 2, 200, 20, 30, 30]]


def test_target_ids_stay_text_in_a_spreadsheet(keepsight, tmp_path):
    write_folder(tmp_path / "frames")
    cells = {"=1+1": "'=1+1", "@x": "'@x", "007": "'007", "1e5": "'1e5", "12": "12"}
    cells |= {'a,"b"': 'a,"b"', "a\n\x1b[2J": "a\\n\\x1b[2J", "грузовик": "грузовик"}

    run = keepsight("track", "frames", "--frames", 1, *(f"--box={name}={BOX}" for name in cells))

    assert [row["target"] for row in read_rows(run.out)] == list(cells.values())
    assert "\x1b" not in run.err


@pytest.mark.parametrize("options", [{"b_frames": 2, "rotation": 90}, {"codec": "mpeg4"}])
def test_the_rendered_video_is_upright_with_each_box_on_its_picture(keepsight, tmp_path, options):
    write_video(tmp_path / "video.mp4", **options)

    run = keepsight("track", "video.mp4", "--box", BOX, "--render", "out.mp4")

    assert (run.status, run.out) == (0, "")
    with av.open("out.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    for picture, original, box in zip(read_video("out.mp4"), PICTURES, BOXES, strict=True):
        change = np.abs(picture.astype(int) - original).mean(axis=2)
        x = round(box.x)
        assert change[108:132, x + 8 : x + 32].mean() < 12
        assert change[108:132, x - 3 : x + 4].max(axis=1).mean() > 25


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv", "out.mov"])
@pytest.mark.parametrize(("rotation", "aspect"), [(0, Fraction(4, 3)), (90, Fraction(3, 4))])
def test_the_rendered_video_keeps_the_timing_and_pixel_shape(keepsight, output, rotation, aspect):
    stamps = [0, 1, 2, 12, 22, 23, 73]
    with av.open("video.mp4", "w") as container:
        stream = add_video_stream(container, "libx264", PICTURES[0], more="sar=4/3")
        stream.set_display_rotation(rotation)
        for stamp in stamps:
            container.mux(encode(stream, PICTURES[0], stamp))
        container.mux(stream.encode(None))

    keepsight("track", "video.mp4", "--box", BOX, "--render", output)

    with av.open(output) as container:
        assert container.streams.video[0].sample_aspect_ratio == aspect
        times = [picture.time for picture in container.decode(video=0)]
        assert times == pytest.approx([stamp / RATE for stamp in stamps], abs=1e-3)
        assert container.duration / av.time_base == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize(
    "words",
    [
        "file://{folder}/video.mp4 --render video.mp4",
        "file:video.mp4 --render link.mp4",
        "video.mp4 --output link.mp4 --format csv",
        "frames --output frames/0020.jpg --format csv",
        "file://{folder}/frames --output frames/../frames/0020.jpg --format csv",
        "frames/%04d.jpg --output frames/0020.jpg --format csv",
        "video.mp4 --token-file token.txt --output token.txt",
    ],
)
def test_no_output_replaces_an_input(keepsight, tmp_path, words):
    Path("link.mp4").symlink_to(write_video(tmp_path / "video.mp4", pictures=PICTURES[:2]))
    Path("token.txt").write_text("secret")
    write_folder(tmp_path / "frames")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    run = keepsight("track", *words.format(folder=tmp_path).split(), "--box", BOX)

    assert run.failed_with("cannot write"), run.err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_camera_with_a_private_certificate_needs_an_option(keepsight, tmp_path):
    files = make_certificates(tmp_path)
    camera = streaming(write_video(tmp_path / "video.ts").read_bytes())
    with serving(camera, (files.server_cert, files.server_key)) as url:
        words = ["track", url, "--box", BOX, "--frames", 2, "--no-keep-latest"]
        assert keepsight(*words).failed_with("--source-ca")
        for trust in (["--source-ca", files.ca], ["--source-insecure"]):
            assert len(read_rows(keepsight(*words, *trust).out)) == 2


def test_odd_and_changing_sizes_are_rendered(keepsight, tmp_path):
    (tmp_path / "frames").mkdir()
    for index, size in enumerate([(321, 241), (321, 241), (640, 480)]):
        cv2.imwrite(f"frames/{index}.png", cv2.resize(PICTURES[index], size))

    keepsight("track", "frames", "--box", BOX, "--render", "out.mp4")

    assert [picture.shape for picture in read_video("out.mp4")] == [(242, 322, 3)] * 3


def test_a_bad_image_is_named_and_the_rest_are_tracked(keepsight, tmp_path):
    folder = write_folder(tmp_path / "frames")
    (folder / "0007.jpg").write_bytes(JPEGS[7][:2000])

    run = keepsight("track", "frames", "--box", BOX, "--render", "out.mp4", "--format", "csv")

    assert run.failed_with("frame 7 (0007.jpg)")
    assert len(read_rows(run.out)) == len(read_video("out.mp4")) == len(BOXES) - 1
    assert follows_the_target(read_rows(run.out))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"missing.mp4 --box {BOX}", "No such file"),
        (f"broken --box {BOX}", "frame 0 (0.jpg)"),
        ("video.mp4 --box 1,2,3", "cannot read --box"),
        ("video.mp4 --box 900,900,10,10", "outside"),
        ("video.mp4 --box 900,900,10,10@5", "outside"),
        (f"video.mp4 --box {BOX} --box 900,900,10,10", "target '2'"),
        (f"video.mp4 --box {BOX}@40", "only 40 frames"),
        (f"video.mp4 --box {BOX} --tracker nonesuch", "sentry"),
        (f"video.mp4 --box {BOX} --param nonesuch=1", "nonesuch"),
        (f"video.mp4 --box {BOX} --param nonesuch", "NAME=VALUE"),
        (f"video.mp4 --box {BOX} --render nowhere/out.mp4", "no folder"),
        (f"video.mp4 --box {BOX} --render out.gif", ".mp4"),
        (f"video.mp4 --box {BOX} --render ./video.mp4", "already uses"),
        (f"video.mp4 --box {BOX} --output out.xlsx", "--format"),
        (f"video.mp4 --box {BOX} --server 127.0.0.1:{{port}}", "keepsight serve"),
        (f"video.mp4 --box {BOX} --server http://127.0.0.1:{{port}}", "HOST:PORT"),
        (f"rtsp://a:{PASSWORD}@127.0.0.1:{{port}}/x --box {BOX}", "refused"),
        (f"video.mp4 rtsp://a:{PASSWORD}@127.0.0.1:{{port}}/x --box {BOX}", "unrecognized"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_destroys_nothing(keepsight, tmp_path, words, cause):
    write_video(tmp_path / "video.mp4")
    (tmp_path / "broken").mkdir()
    for name in ("out.csv", "out.mp4", "broken/0.jpg"):
        Path(name).write_text("precious")
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}

    outputs = ["--output", "out.csv", "--render", "out.mp4"]
    run = keepsight("track", *outputs, *words.format(port=free_port()).split())

    assert run.failed_with(cause), run.err
    assert PASSWORD not in run.err
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before
