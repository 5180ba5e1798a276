"""Builds the tracking network. Run the same command again to resume it, or to train for longer."""

import argparse
import os
import sys
import zlib
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch

from keepsight_trackers.errors import TrackerError
from keepsight_trackers.evaluation import Clip, EvaluationError, find_clips
from keepsight_trackers.parts.network.runner import Network
from training.batches import Sampler
from training.feed import Feed
from training.loop import WEIGHTS_FILE, Run
from training.sources import Subject, read_clip, read_stills


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    add = parser.add_argument
    add("output", type=Path, help=f"a folder for the checkpoint and {WEIGHTS_FILE}")
    add("--clips", type=Path, nargs="+", default=[], help="folders of labelled clips")
    add("--stills", type=Path, nargs="+", default=[], help="folders with boxes.csv and img/")
    add("--hold-out", nargs="+", default=[], metavar="CLIP", help="clips to leave out, by name")
    add("--start-from", type=Path, metavar="FILE", help=f"a {WEIGHTS_FILE} to train further")
    add("--pace", type=float, default=1.0, help="scales the learning rate; default: %(default)s")
    add("--steps", type=int, default=36_000, help="default: %(default)s")
    add("--seed", type=int, default=0, help="default: %(default)s")
    add("--threads", type=int, default=os.cpu_count(), help="default: one for each core")
    add("--workers", type=int, default=0, help="processes that draw the views; default: none")
    add("--bfloat16", action="store_true", help="faster on a CPU that has such instructions")
    arguments = parser.parse_args()
    if arguments.start_from:
        try:
            Network(arguments.start_from)
        except TrackerError as error:
            parser.error(f"--start-from: {error}")
    return arguments


def _read_clips(folders: list[Path], held_out: list[str], pool: Executor) -> list[Subject]:
    clips = [clip for folder in folders for clip in find_clips(folder)]
    for name in set(held_out) - {clip.name for clip in clips}:
        raise EvaluationError(f"there is no clip called {name} to hold out")

    def subjects(clip: Clip) -> list[Subject]:
        return read_clip(clip, np.random.default_rng(zlib.crc32(str(clip).encode())))

    read = pool.map(subjects, [clip for clip in clips if clip.name not in held_out])
    return [subject for of_clip in read for subject in of_clip]


def main() -> None:
    arguments = _arguments()
    cv2.setNumThreads(1)
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    try:
        with ThreadPoolExecutor(arguments.threads) as pool:
            tracked = _read_clips(arguments.clips, arguments.hold_out, pool)
            stills = [still for folder in arguments.stills for still in read_stills(folder, pool)]
    except (EvaluationError, OSError) as error:
        sys.exit(f"error: {error}")
    if len(tracked) < 2 and len(stills) < 2:
        sys.exit("error: training needs at least two targets in --clips or two objects in --stills")
    print(f"{len(tracked)} targets of clips and {len(stills)} objects of stills", flush=True)
    arguments.output.mkdir(parents=True, exist_ok=True)
    feed = Feed(Sampler(tracked, stills), arguments.seed, arguments.workers)
    run = Run(arguments.output, arguments.seed, arguments.bfloat16, arguments.pace)
    if arguments.start_from:
        run.start_from(arguments.start_from, feed[0])
    run.train(feed, arguments.steps)
    print(f"wrote {arguments.output / WEIGHTS_FILE}")


main()
