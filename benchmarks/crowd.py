"""CPU time per target of one `TargetGroup` in a crowd, taking turns with NanoTrack on each frame.

.venv-peers/bin/python -m benchmarks.crowd CLIPS/test-crowd/MOT17-02 --weights WEIGHTS
"""

import argparse
from itertools import islice
from pathlib import Path
from time import thread_time

import numpy as np

from benchmarks.opencv_trackers import WEIGHTS_HELP, Peer
from benchmarks.tables import print_table, share
from keepsight_trackers import Box, TargetGroup, use_one_thread
from keepsight_trackers.evaluation import Clip, find_clips

_FRAME, _FLAG, _CLASS, _VISIBILITY = 0, 6, 7, 8


def crowds(folder: Path, count: int, frames: int) -> dict[int, list[Box]]:
    """The most visible people at the start of each stretch of `frames` that has enough of them."""
    rows = np.loadtxt(folder / "gt/gt.txt", delimiter=",")
    rows = rows[(rows[:, _FLAG] == 1) & (rows[:, _CLASS] == 1)]
    rows = rows[np.argsort(-rows[:, _VISIBILITY], kind="stable")]
    found, start = {}, 0
    while start + frames < rows[:, _FRAME].max():
        people = rows[rows[:, _FRAME] == start + 1, 2:6][:count].tolist()
        if len(people) == count:
            found[start] = [Box(*box) for box in people]
        start += frames if start in found else 1
    return found


def time_stretch(
    clip: Clip, start: int, boxes: list[Box], frames: int, weights: Path
) -> tuple[float, float, float]:
    """Each side's milliseconds per target and frame, and the share of hidden results."""
    pictures, fps = islice(clip.footage.frames(), start, start + frames + 1), clip.footage.fps
    first, group = next(pictures), TargetGroup()
    peers = [Peer("nanotrack", weights) for _ in boxes]
    for number, (peer, box) in enumerate(zip(peers, boxes, strict=True)):
        group.add(str(number), first, box, time=0)
        peer.init(first, box)
    ours = theirs = hidden = 0.0
    for index, picture in enumerate(pictures, 1):
        began = thread_time()
        results = group.update(picture, index / fps)
        between = thread_time()
        for peer in peers:
            peer.update(picture)
        ours, theirs = ours + between - began, theirs + thread_time() - between
        hidden += sum(result.occluded for result in results.values())
    updates = frames * len(boxes)
    return 1000 * ours / updates, 1000 * theirs / updates, hidden / updates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="a folder with a video and a nine-column gt/gt.txt")
    parser.add_argument("--weights", type=Path, required=True, help=WEIGHTS_HELP)
    parser.add_argument("--targets", type=int, default=32)
    parser.add_argument("--frames", type=int, default=100)
    arguments = parser.parse_args()
    use_one_thread()
    (clip,) = find_clips(arguments.clip)
    stretches = crowds(arguments.clip, arguments.targets, arguments.frames)
    if not stretches:
        raise SystemExit(f"no stretch of {clip} starts with {arguments.targets} labelled people")
    times = {
        str(start + 1): time_stretch(clip, start, boxes, arguments.frames, arguments.weights)
        for start, boxes in stretches.items()
    }
    times["mean"] = tuple(np.mean(list(times.values()), axis=0))
    rows = [
        {
            "first frame": start,
            "`sentry` ms": f"{ours:.2f}",
            "NanoTrack ms": f"{theirs:.2f}",
            "share": share(ours, theirs),
            "hidden": f"{hidden:.0%}",
        }
        for start, (ours, theirs, hidden) in times.items()
    ]
    print_table(f"CPU time per frame and target, with {arguments.targets} targets", rows)


if __name__ == "__main__":
    main()
