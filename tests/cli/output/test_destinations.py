from pathlib import Path

import pytest

from tests.cli.tracking import BOX
from tests.client.footage import (
    PICTURES,
    write_folder,
    write_video,
)


@pytest.mark.parametrize(
    "words",
    [
        "file://{folder}/video.mp4 --render video.mp4",
        "file:video.mp4 --render link.mp4",
        "video.mp4 --output link.mp4 --format csv",
        "frames --output frames/0020.jpg --format csv",
        "file://{folder}/frames --output frames/../frames/0020.jpg --format csv",
        "frames/%04d.jpg --output frames/0020.jpg --format csv",
        "parts.ffconcat --render video.mp4",
        "video.mp4 --token-file token.txt --output token.txt",
    ],
)
def test_no_output_replaces_an_input(keepsight, tmp_path, words):
    Path("link.mp4").symlink_to(write_video(tmp_path / "video.mp4", pictures=PICTURES[:2]))
    Path("token.txt").write_text("secret")
    Path("parts.ffconcat").write_text("ffconcat version 1.0\nfile 'video.mp4'\n")
    write_folder(tmp_path / "frames")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    run = keepsight("track", *words.format(folder=tmp_path).split(), "--box", BOX)

    assert run.failed_with("cannot write"), run.err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
