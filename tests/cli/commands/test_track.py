import json
from pathlib import Path

import pytest

from keepsight_trackers.evaluation.drawing import Scene, path
from tests.cli.tracking import BOX, follows_the_target, read_rows
from tests.client.cameras import PASSWORD, serving, streaming
from tests.client.footage import (
    BOXES,
    JPEGS,
    read_video,
    write_folder,
    write_video,
)
from tests.support.certificates import make_certificates
from tests.support.servers import free_port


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


def test_a_camera_with_a_private_certificate_needs_an_option(keepsight, tmp_path):
    files = make_certificates(tmp_path)
    camera = streaming(write_video(tmp_path / "video.ts").read_bytes())
    with serving(camera, (files.server_cert, files.server_key)) as url:
        words = ["track", url, "--box", BOX, "--frames", 2, "--no-keep-latest"]
        assert keepsight(*words).failed_with("--source-ca")
        for trust in (["--source-ca", files.ca], ["--source-insecure"]):
            assert len(read_rows(keepsight(*words, *trust).out)) == 2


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
