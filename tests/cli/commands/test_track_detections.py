import numpy as np
import pytest

from tests.cli.tracking import BOX, read_rows
from tests.client.footage import BOXES, is_on_target, read_video, write_video


def write_detections(file):
    """The figure's true box on every fifth frame, and a false one on the others."""
    boxes = [box if index % 5 == 0 else (240, 20, 40, 40) for index, box in enumerate(BOXES)]
    rows = [(index + 1, -1, *box, 0.95) for index, box in enumerate(boxes)]
    np.savetxt(file, rows, delimiter=",")


@pytest.mark.parametrize("b_frames", [0, 2])
def test_every_fifth_frames_detections_give_one_track(keepsight, tmp_path, b_frames):
    write_video(tmp_path / "video.mp4", b_frames=b_frames)
    write_detections(tmp_path / "det.txt")
    options = "--detections", "det.txt", "--detect-every", 5

    run = keepsight("track", "video.mp4", *options, "--output", "out.txt", "--render", "out.mp4")

    rows = np.loadtxt("out.txt", delimiter=",")
    assert "detections started 1 target" in run.err
    assert set(rows[:, 1]) == {1}
    assert rows[-30:, 0].tolist() == list(range(11, 41))
    assert all(is_on_target(row[2:6], int(row[0]) - 1) for row in rows)
    assert len(read_video("out.mp4")) == len(BOXES)


def test_an_interval_that_misses_every_detection_is_refused(keepsight, tmp_path):
    write_video(tmp_path / "video.mp4")
    np.savetxt("det.txt", [(frame, -1, *BOXES[frame - 1], 0.95) for frame in (5, 10, 15)])

    run = keepsight("track", "video.mp4", "--detections", "det.txt", "--detect-every", 5)

    assert run.failed_with("det.txt has none of them")


def test_a_frame_with_too_many_detections_is_named_and_still_tracked(keepsight, tmp_path):
    write_video(tmp_path / "video.mp4")
    np.savetxt("det.txt", [(3, -1, 240, 20, 40, 40, 0.2)] * 1001)

    run = keepsight("track", "video.mp4", "--box", BOX, "--detections", "det.txt")

    assert run.failed_with("the detections of frame 3")
    assert len(read_rows(run.out)) == len(BOXES)


def test_detections_can_only_correct_a_box(keepsight, tmp_path):
    write_video(tmp_path / "video.mp4")
    write_detections(tmp_path / "det.txt")
    options = "--detections", "det.txt", "--matching", "new_targets=false", "--frames", 9

    run = keepsight("track", "video.mp4", "--box", BOX, *options)

    assert {(row["target"], row["origin"]) for row in read_rows(run.out)} == {("1", "CALLER")}


def test_an_empty_file_gives_an_empty_result_and_is_never_overwritten(keepsight, tmp_path):
    write_video(tmp_path / "video.mp4")
    (tmp_path / "det.txt").write_text("\n")
    (tmp_path / "out.txt").write_text("an older result")
    words = "track", "video.mp4", "--detections", "det.txt", "--output"

    assert keepsight(*words, "out.txt").status == 0
    assert (tmp_path / "out.txt").read_text() == ""
    assert keepsight(*words, "./det.txt").failed_with("already uses that file")
    assert (tmp_path / "det.txt").read_text() == "\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "--box, or a detector's boxes"),
        (["--box", BOX, "--detect-every", 5], "need --detections"),
        (["--detections", "det.txt", "--detect-every", 0], "above 0"),
    ],
)
def test_options_that_do_not_go_together_are_a_misuse(keepsight, options, cause):
    run = keepsight("track", "video.mp4", *options)

    assert run.status == 2
    assert run.failed_with(cause)
