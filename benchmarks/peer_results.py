"""Runs OpenCV's trackers over labelled clips, and saves files for `keepsight evaluate --results`.

.venv-peers/bin/python -m benchmarks.peer_results CLIPS --weights WEIGHTS --save results
"""

import argparse
from functools import partial
from pathlib import Path

import loky

from benchmarks.opencv_trackers import PEERS, WEIGHTS_HELP, Peer
from keepsight_trackers.evaluation import find_clips, run_clips, save_tracks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--weights", type=Path, required=True, help=WEIGHTS_HELP)
    parser.add_argument("--save", type=Path, required=True, help="gets a folder for each peer")
    parser.add_argument("--peer", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--workers", type=int, default=loky.cpu_count())
    arguments = parser.parse_args()
    peers = {name: partial(Peer, name, arguments.weights) for name in arguments.peer}
    for clip, results in run_clips(find_clips(arguments.clips), peers, workers=arguments.workers):
        for name, tracks in results.items():
            save_tracks(arguments.save / name, clip, tracks)
        print(clip, flush=True)


if __name__ == "__main__":
    main()
