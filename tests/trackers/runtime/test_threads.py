"""The library works on the calling thread alone, and leaves the host's thread settings be."""

import os
import subprocess
import sys

SCRIPT = """
import time
import cv2, numpy as np, scipy.linalg, threadpoolctl
from keepsight_trackers import create, describe_trackers
from keepsight_trackers.evaluation.drawing import Scene, backdrop, path

boxes = path((40, 70, 80, 90), (70, 80, 80, 90), 4)
frames = [np.roll(f, 9 * i, axis=0) for i, f in enumerate(Scene(boxes, size=(640, 360)).frames())]

frames += [backdrop(640, 360, seed) for seed in range(1, 9)]  # The target must be searched for.

def track(info, end):
    tracker = create(info.name, **{p.name: getattr(p, end) for p in info.parameters})
    tracker.init(frames[0], boxes[0], 0)
    return [*map(tracker.update, frames[1:], np.arange(1, 12) / 8)]

def settings():
    return cv2.getNumThreads(), [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]

runs = [(info, end) for info in describe_trackers() for end in ("default", "maximum")]
with threadpoolctl.threadpool_limits(1):
    alone = [track(*run) for run in runs]
threadpoolctl.threadpool_limits(4)
cv2.setNumThreads(4)
before = settings()
time.sleep(1)  # New threads spin for a moment.
for run, expected in zip(runs, alone):
    elsewhere, own = time.process_time() - time.thread_time(), time.thread_time()
    assert track(*run) == expected, (run[0].name, run[1])
    elsewhere = time.process_time() - time.thread_time() - elsewhere
    assert elsewhere < 0.15 * (time.thread_time() - own), (run[0].name, run[1], elsewhere)
assert settings() == before
"""


def test_no_work_goes_to_other_threads_and_results_do_not_depend_on_their_number():
    environment = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    command = [sys.executable, "-c", SCRIPT]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-2000:]
