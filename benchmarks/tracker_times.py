"""CPU time per frame of every tracker and both peers, taking turns on the same frames.

.venv-peers/bin/python -m benchmarks.tracker_times CLIPS --weights WEIGHTS --frames 25
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from time import thread_time

import loky
import numpy as np

from benchmarks.opencv_trackers import PEERS, WEIGHTS_HELP, Peer
from benchmarks.scenes import FPS, HEIGHTS, Scene
from benchmarks.tables import print_table, share
from keepsight_trackers import DEFAULT_TRACKER, create, tracker_names, use_one_thread, warm_up
from keepsight_trackers.evaluation import Report, Track, find_clips, run_clips
from keepsight_trackers.evaluation.runner import TrackerFactory

_SEARCH_FRAMES = 150


def time_on_clips(arguments: argparse.Namespace) -> None:
    trackers: dict[str, TrackerFactory] = {
        name: partial(Peer, name, arguments.weights) if name in PEERS else partial(create, name)
        for name in arguments.tracker
    }
    clips = find_clips(arguments.clips)
    clips = [clip.first(arguments.frames) for clip in clips] if arguments.frames else clips
    report = Report()
    default_tracks: dict[str, list[Track]] = defaultdict(list)
    for clip, results in run_clips(clips, trackers, workers=arguments.workers):
        for name, tracks in results.items():
            report.add(name, clip, tracks)
        default_tracks[clip.set_name] += results.get(DEFAULT_TRACKER, [])
    rows = [
        {"set": set_name, "tracker": name, "ms": f"{score.cpu_ms:.2f}"}
        | {
            f"share of {peer}'s": share(score.cpu_ms, scores[peer].cpu_ms)
            for peer in PEERS
            if peer in scores
        }
        for set_name, scores in report.scores().items()
        for name, score in scores.items()
    ]
    print_table("CPU time per frame and target", rows)
    if DEFAULT_TRACKER in trackers:
        rows = [{"set": name} | _search_cells(tracks) for name, tracks in default_tracks.items()]
        print_table(f"Searching frames of `{DEFAULT_TRACKER}` on the clips", rows)


def time_searching(clips: Path) -> None:
    """Follows each person, then turns the picture upside down so that they must be searched for."""
    scene = Scene.busiest_in(find_clips(clips / "street/MOT16-09")[0])
    rows = []
    for size, height in HEIGHTS.items():
        pictures = list(scene.resized(height))
        without_target = [np.ascontiguousarray(picture[::-1]) for picture in pictures[:10]]
        pictures += without_target * (_SEARCH_FRAMES // len(without_target))
        tracks = []
        for box in scene.boxes(min(len(scene.people), 4), height):
            tracker, track = create(), Track.blank(len(pictures))
            tracker.init(pictures[0], box, time=0)
            for index in range(1, len(pictures)):
                began = thread_time()
                track.flagged[index] = tracker.update(pictures[index], time=index / FPS).occluded
                track.cpu_ms[index] = (thread_time() - began) * 1000
            tracks.append(track)
        rows.append({"size": size} | _search_cells(tracks))
    print_table(f"Searching frames of `{DEFAULT_TRACKER}` after the target has gone", rows)


def _search_cells(tracks: Sequence[Track]) -> dict[str, str]:
    times = np.concatenate([track.cpu_ms[1:] for track in tracks])
    flagged = np.concatenate([track.flagged[1:] for track in tracks])
    ordinary = times[~flagged].mean()
    searching = times[flagged] if flagged.any() else np.array([np.nan])
    return {
        "ordinary ms": f"{ordinary:.2f}",
        "searching frames": str(flagged.sum()),
        "their mean": f"{searching.mean() / ordinary:.1f}x",
        "their p99": f"{np.percentile(searching, 99) / ordinary:.1f}x",
    }


def main() -> None:
    names = [*tracker_names(), *PEERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="the folder with otb/, street/ and moving/")
    parser.add_argument("--weights", type=Path, required=True, help=WEIGHTS_HELP)
    parser.add_argument("--tracker", nargs="+", choices=names, default=names)
    parser.add_argument("--frames", type=int, help="only the first N frames of each target")
    parser.add_argument("--workers", type=int, default=loky.cpu_count())
    parser.add_argument("--part", choices=["clips", "search"], help="default: both")
    arguments = parser.parse_args()
    use_one_thread()
    warm_up()
    if arguments.part != "search":
        time_on_clips(arguments)
    if arguments.part != "clips":
        time_searching(arguments.clips)


if __name__ == "__main__":
    main()
