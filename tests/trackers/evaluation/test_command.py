import json
import shutil

import cv2
import numpy as np
import pytest

from keepsight_cli.main import main
from keepsight_trackers import DEFAULT_TRACKER, Result, State, tracker_names
from keepsight_trackers.evaluation import SimulatedDetector, find_clips, run_clip
from keepsight_trackers.evaluation.drawing import Scene, path

SCENE = Scene(path((30, 30, 40, 50), (80, 45, 40, 50), 20), size=(160, 120))


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """The same scene as a video at 10 fps, and as images with two targets."""
    root = tmp_path_factory.mktemp("clips")
    video, images = root / "films/walk", root / "stills $_$/walk"
    video.mkdir(parents=True)
    (images / "img").mkdir(parents=True)
    writer = cv2.VideoWriter(
        str(video / "video.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, SCENE.size
    )
    for index, picture in enumerate(SCENE.frames()):
        writer.write(picture)
        cv2.imwrite(str(images / f"img/{index}.png"), picture)
    writer.release()
    np.savetxt(video / "groundtruth_rect.txt", SCENE.boxes)
    np.savetxt(images / "groundtruth_rect.1.txt", SCENE.boxes)
    np.savetxt(images / "groundtruth_rect.2.txt", [(5, 85, 30, 30)] * 20)
    return root


def evaluate(tmp_path, *words):
    main(["evaluate", *map(str, words), "--json", str(tmp_path / "scores.json")])
    return json.loads((tmp_path / "scores.json").read_text())


def test_saved_results_score_the_same_as_the_run_that_made_them(clips, tmp_path, capsys):
    ran = evaluate(tmp_path, clips, "--workers", 2, "--save", tmp_path, "--plots", tmp_path)
    assert list(ran["sets"]) == ["films", "stills $_$"]
    assert ran["clips"]["stills $_$/walk"][DEFAULT_TRACKER]["targets"] == 2
    auc = ran["sets"]["films"][DEFAULT_TRACKER]["success_auc"]
    assert auc > 0.75
    assert f"| {auc:.3f} |" in capsys.readouterr().out
    for name in ("success", "precision", "reliability"):
        assert cv2.imread(str(tmp_path / f"{name}.png")).std() > 5
    loaded = evaluate(tmp_path, clips, "--results", tmp_path / DEFAULT_TRACKER)
    for name, scores in ran["clips"].items():
        assert loaded["clips"][name][DEFAULT_TRACKER] == pytest.approx(
            scores[DEFAULT_TRACKER], abs=1e-5
        )


def test_every_tracker_runs_with_corrections(clips, tmp_path, capsys):
    options = ["--tracker", "all", "--corrections", "--frames", 6, "--per-clip"]
    scores = evaluate(tmp_path, clips / "films/walk", *options)["sets"]["films"]
    assert tuple(scores) == tracker_names()
    assert all(each["precision"] == 1 for each in scores.values())
    assert capsys.readouterr().out.count("films/walk") == len(scores)


def test_a_parameter_reaches_its_tracker(clips, tmp_path, capsys):
    with pytest.raises(SystemExit):
        evaluate(tmp_path, clips, "--param", f"{DEFAULT_TRACKER}.no_such=1")
    assert "no_such" in capsys.readouterr().err


def test_trackers_share_each_picture_and_get_corrections_with_their_time(clips):
    pictures, corrections = [], []

    class Recorder:
        def init(self, picture, box, time):
            self.result = Result(box, 1.0, State.TRACKING, time)
            return self.update(picture, time)

        def update(self, picture, time):
            pictures.append(picture)
            self.time = time
            return self.result

        def correct(self, picture, box, at):
            corrections.append((self.time, at))
            return self.result

    (clip,) = find_clips(clips / "films")
    run_clip(clip.first(7), {"a": Recorder, "b": Recorder}, SimulatedDetector())
    assert [a is b for a, b in zip(pictures[::2], pictures[1::2], strict=True)] == [True] * 7
    assert corrections[::2] == [(0.4, 0.2), (0.6, 0.4)]


@pytest.mark.parametrize(
    ("file", "text", "options", "cause"),
    [
        ("notes.txt", "", ["--tracker", "nope"], DEFAULT_TRACKER),
        ("notes.txt", "", ["--clip", "run*"], "run*"),
        ("notes.txt", "", ["--param", "kcf.x=1"], "not being run"),
        ("video.avi", "not a video", [], "not a readable video"),
        ("groundtruth_rect.txt", "30 30 40 50\n" * 21, [], "21 frames but 20 pictures"),
        ("groundtruth_rect.txt", "900 30 40 50\n", [], "target 1, frame 0"),
    ],
)
def test_a_failure_is_one_line_and_spares_old_output(
    clips, tmp_path, capfd, file, text, options, cause
):
    folder = shutil.copytree(clips / "films/walk", tmp_path / "walk")
    (folder / file).write_text(text)
    (tmp_path / "scores.json").write_text("old")
    with pytest.raises(SystemExit, match="1"):
        evaluate(tmp_path, folder, *options)
    (line,) = capfd.readouterr().err.splitlines()
    assert cause in line
    assert (tmp_path / "scores.json").read_text() == "old"
