"""The training command, on a few drawn clips and stills."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

from keepsight_trackers import Box, Frame
from keepsight_trackers.evaluation import find_clips
from keepsight_trackers.evaluation.drawing import Scene, backdrop, figure, paste, path
from tests.support.programs import require_package

TRACKERS = Path(__file__).parents[3] / "trackers"


@pytest.fixture(scope="module", autouse=True)
def pytorch():
    require_package("torch", "run `make training`")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for seed, name in enumerate(["one", "two", "three"]):
        scene, folder = (
            Scene(path((20, 90, 30, 50), (70, 80, 36, 60), 12), seed=seed),
            root / "clips" / name,
        )
        (folder / "img").mkdir(parents=True)
        np.savetxt(folder / "groundtruth_rect.txt", scene.boxes, "%.1f", ",")
        for index, frame in enumerate(scene.frames()):
            cv2.imwrite(str(folder / f"img/{index:04}.jpg"), frame)
    rows = ["image,object,class,x,y,width,height"]
    for kind in ("img", "mask"):
        (root / "stills" / kind).mkdir(parents=True)
    for seed in range(5):
        picture, mask = backdrop(160, 120, seed), np.zeros((120, 160), np.uint8)
        paste(picture, figure(seed), Box(50, 20, 30, 70))
        mask[20:90, 50:80] = 1
        cv2.imwrite(str(root / f"stills/img/{seed}.png"), picture)
        if seed < 3:
            cv2.imwrite(str(root / f"stills/mask/{seed}.png"), mask)
        rows.append(f"{seed},1,person,50,20,30,70")
    (root / "stills/boxes.csv").write_text("\n".join(rows))
    return root


def train(*arguments):
    command = [sys.executable, "-m", "training", *map(str, arguments), "--threads", "1"]
    return subprocess.run(command, cwd=TRACKERS, capture_output=True, text=True)


def test_the_command_writes_a_network_that_the_tracker_loads(data, tmp_path):
    sources = "--clips", data / "clips", "--stills", data / "stills", "--hold-out", "two"
    run = train(tmp_path, *sources, "--steps", 2, "--workers", 1)
    assert run.returncode == 0, run.stderr
    assert "2 targets of clips and 5 objects of stills" in run.stdout
    assert (tmp_path / "network.onnx").stat().st_size < 3_000_000
    script = (
        "from keepsight_trackers import create;"
        "from keepsight_trackers.evaluation.drawing import backdrop;"
        "t = create(); t.init(backdrop(99, 99), (30, 30, 30, 30));"
        "print(t.update(backdrop(99, 99, 1)), t.snapshot()[:12])"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | setting)
        for setting in ({}, {"KEEPSIGHT_NETWORK": str(tmp_path / "network.onnx")})
    }
    assert len(outputs) == 2


def test_an_interrupted_run_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    import torch

    from training import batches, feed, loop, sources

    monkeypatch.setattr(loop, "_STEPS_PER_CHECKPOINT", 2)
    monkeypatch.setattr(loop, "export", lambda network, path: None)
    random = np.random.default_rng(0)
    tracked = [s for clip in find_clips(data / "clips") for s in sources.read_clip(clip, random)]
    sampler = batches.Sampler(tracked, sources.read_stills(data / "stills", ThreadPoolExecutor()))

    def weights(name, stop_after):
        (tmp_path / name).mkdir(exist_ok=True)
        drawn = iter(range(stop_after))
        limited = type("Limited", (), {"batch": lambda _, r: (next(drawn), sampler.batch(r))[1]})
        run = loop.Run(tmp_path / name, seed=1, bfloat16=False)
        run.train(feed.Feed(limited(), seed=1), steps=4)
        return torch.load(tmp_path / name / loop.CHECKPOINT)["network"]

    with pytest.raises(StopIteration):
        weights("resumed", stop_after=3)
    torch.testing.assert_close(weights("resumed", 2), weights("whole", 4))


def test_a_run_can_start_from_the_shipped_network(data, tmp_path):
    from keepsight_trackers.parts.network.runner import Network
    from keepsight_trackers.parts.network.weights import weights_path
    from training import batches, feed, loop, sources

    stills = sources.read_stills(data / "stills", ThreadPoolExecutor())
    supply = feed.Feed(batches.Sampler([], stills), seed=1)
    run = loop.Run(tmp_path, seed=1, bfloat16=False, pace=0)
    run.start_from(weights_path(), supply[0])
    run.train(supply, steps=1)
    random = np.random.default_rng(0)
    shapes = {(1, 3, 112, 112): 40, (1, 1, 28, 28): 0.5, (1, 2, 64, 32): 0.2}
    inputs = [random.normal(0, size, shape).astype(np.float32) for shape, size in shapes.items()]
    shipped, written = (Network(path) for path in (weights_path(), tmp_path / loop.WEIGHTS_FILE))
    for expected, actual in zip(shipped.run(*inputs), written.run(*inputs), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_a_start_from_another_kind_of_file_is_refused_by_name(data, tmp_path):
    run = train(tmp_path, "--stills", data / "stills", "--start-from", data / "stills/boxes.csv")
    assert run.returncode == 2
    assert "--start-from: cannot load the network" in run.stderr


def test_templates_and_embeddings_are_read_as_they_were_trained():
    import torch

    from keepsight_trackers.parts.network.reading import Crop, Reading
    from training.model import embeddings, under_boxes

    crop = Crop(Frame.from_array(backdrop(320, 240)), Box(100, 80, 40, 70))
    reading, box = Reading(crop, None, np.zeros((2, 64, 32), np.float32)), Box(75, 95, 45, 60)
    x, y, width, height = crop.inward(box)
    corners = torch.tensor([[x, y, x + width, y + height]])
    keys, identity = (torch.from_numpy(maps)[None] for maps in (reading._keys, reading._identity))
    template = under_boxes(keys, corners).flatten(1, 2)[0]
    np.testing.assert_allclose(reading.template(box), template, atol=1e-4)
    np.testing.assert_allclose(reading.embedding(box), embeddings(identity, corners)[0], atol=1e-4)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("image,class\n0,person", "needs the columns"),
        ("image,object,class,x,y,width,height\n0,1,car,1,2,wide,4", "line 2"),
        ("image,object,class,x,y,width,height\nabsent,1,car,1,2,30,40", "no readable picture"),
    ],
)
def test_a_bad_table_of_stills_names_its_fault(data, tmp_path, table, cause):
    from keepsight_trackers.evaluation import EvaluationError
    from training.sources import read_stills

    (tmp_path / "img").symlink_to(data / "stills/img")
    (tmp_path / "boxes.csv").write_text(table)
    with pytest.raises(EvaluationError, match=cause):
        read_stills(tmp_path, ThreadPoolExecutor())
