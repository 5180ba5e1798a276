import numpy as np

from keepsight_cli.output.rows import RowWriter
from keepsight_client import Box, Outcome, Reply, State, Target, Timing
from tests.cli.tracking import BOX, follows_the_target, read_rows
from tests.client.footage import (
    BOXES,
    write_folder,
    write_video,
)


def test_a_folder_gives_a_csv_row_for_every_frame(keepsight, tmp_path):
    write_folder(tmp_path / "frames", "{}.JPG")

    run = keepsight("track", "frames", "--box", BOX)

    rows = read_rows(run.out)
    assert run.out.startswith("frame,target,x,y,width,height,confidence,state,occluded")
    assert [int(row["frame"]) for row in rows] == list(range(len(BOXES)))
    assert follows_the_target(rows)
    assert (rows[5]["target"], rows[5]["state"], rows[5]["occluded"]) == ("1", "TRACKING", "false")
    assert "40 frames" in run.err


def test_motchallenge_rows_count_from_one_and_number_the_targets(keepsight, tmp_path):
    write_video(tmp_path / "video.mp4")
    boxes = ["--box", f"car={BOX}", "--box", "tree=200,20,30,30"]

    keepsight("track", "video.mp4", *boxes, "--frames", 3, "--output", "out.txt")

    rows = np.loadtxt("out.txt", delimiter=",")
    assert rows.shape == (6, 10)
    assert rows[:2, :6].tolist() == [[1, 1, 40, 100, 40, 40], [1, 2, 200, 20, 30, 30]]


def test_a_target_that_another_program_adds_takes_the_next_free_number(capsys):
    targets = {
        name: Target(name, Box(1, 2, 3, 4), 1.0, State.TRACKING, False, None, 0)
        for name in ("car", "red-van")
    }
    reply = Reply(0, None, (320, 240), Outcome.TRACKED, targets, Timing(0, 0, 0), None, ())

    RowWriter(None, "mot", ["car"]).write(0, reply)

    assert [line.split(",")[1] for line in capsys.readouterr().out.splitlines()] == ["1", "2"]


def test_target_ids_stay_text_in_a_spreadsheet(keepsight, tmp_path):
    write_folder(tmp_path / "frames")
    cells = {"=1+1": "'=1+1", "@x": "'@x", "007": "'007", "1e5": "'1e5", "12": "12"}
    cells |= {'a,"b"': 'a,"b"', "a\n\x1b[2J": "a\\n\\x1b[2J", "грузовик": "грузовик"}

    run = keepsight("track", "frames", "--frames", 1, *(f"--box={name}={BOX}" for name in cells))

    assert [row["target"] for row in read_rows(run.out)] == list(cells.values())
    assert "\x1b" not in run.err
