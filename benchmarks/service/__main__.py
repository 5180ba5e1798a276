"""Measures Keepsight beside OpenCV services, and prints Markdown tables. Linux only.

.venv-peers/bin/python -m benchmarks.service CLIPS --weights WEIGHTS
"""

import argparse
import sys
import time
from pathlib import Path

from benchmarks.opencv_trackers import WEIGHTS_HELP
from benchmarks.service import accuracy, catching_up, comparison, costs, scaling, watchers, ways_in
from benchmarks.service.bench import Bench
from benchmarks.tables import print_table
from keepsight_trackers import use_one_thread, warm_up

PARTS = {
    "compare": comparison.compare,
    "own-cost": costs.own_cost,
    "idle": costs.idle_cameras,
    "sizing": scaling.sizing,
    "workers": scaling.workers,
    "growth": scaling.growth,
    "watchers": watchers.watchers,
    "unwatched": watchers.against_earlier,
    "catch-up": catching_up.catching_up,
    "accuracy": accuracy.through_the_service,
    "start-up": ways_in.start_up,
    "trackers": comparison.every_tracker,
    "ways-in": ways_in.every_way_in,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="the folder with otb/, street/ and moving/")
    parser.add_argument("--weights", type=Path, required=True, help=WEIGHTS_HELP)
    parser.add_argument("--part", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of frames")
    parser.add_argument("--earlier", type=Path, help="for `unwatched`: a checkout to compare with")
    arguments = parser.parse_args()
    use_one_thread()
    warm_up()
    bench = Bench(arguments.clips, arguments.weights, arguments.scale, arguments.earlier)
    try:
        for name in arguments.part:
            began = time.monotonic()
            PARTS[name](bench)
            print(f"({name}: {time.monotonic() - began:.0f} s)", file=sys.stderr)
    finally:
        if bench.goals:
            print_table("Goals", bench.goals)


if __name__ == "__main__":
    main()
