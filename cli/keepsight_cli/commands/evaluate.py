"""`keepsight evaluate`: scores trackers, or saved results, on labelled clips."""

import argparse
import os
from collections.abc import Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import loky

from keepsight_cli.arguments.values import parameter, whole_number
from keepsight_cli.errors import CommandError, printable
from keepsight_cli.output.destinations import check_destinations
from keepsight_cli.output.progress import progress_bar
from keepsight_trackers import DEFAULT_TRACKER, TargetGroup, TrackerError, create, tracker_names
from keepsight_trackers.evaluation import (
    Clip,
    EvaluationError,
    Report,
    SimulatedDetector,
    find_clips,
    load_tracks,
    run_clips,
    save_tracks,
)
from keepsight_trackers.evaluation.runner import TrackerFactory

_FFMPEG_QUIET = "-8"  # AV_LOG_QUIET


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    many = partial(add, action="extend", nargs="+", default=[])
    add("folder", type=Path, metavar="FOLDER", help="a clip, a set of clips or a folder of sets")
    many("--tracker", metavar="NAME", help=f"trackers to run, or all (default: {DEFAULT_TRACKER})")
    many("--param", type=parameter, metavar="[TRACKER.]NAME=VALUE", help="for all trackers, or one")
    many("--results", type=Path, metavar="DIR", help="score a tracker's saved result files")
    many("--clip", metavar="PATTERN", help="only clips with such a name, as in 'Jogging*'")
    add("--frames", type=whole_number, metavar="N", help="only the first N frames of each target")
    add("--corrections", action="store_true", help="correct targets from a simulated detector")
    add("--seed", type=whole_number, default=0, help="of that detector's noise (default: 0)")
    add("--workers", type=whole_number, metavar="N", help="processes (default: one for each CPU)")
    add("--per-clip", action="store_true", help="also print a row for each clip")
    add("--json", type=Path, metavar="FILE", help="write every figure and curve")
    add("--plots", type=Path, metavar="DIR", help="write success, precision and reliability plots")
    add("--save", type=Path, metavar="DIR", help="write each tracker's boxes under DIR/TRACKER")


def run(arguments: argparse.Namespace) -> None:
    # OpenCV and FFmpeg would write their own account of a bad video ahead of our one line.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", _FFMPEG_QUIET)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        report = _evaluate(arguments)
    except (EvaluationError, TrackerError) as error:
        raise CommandError(error) from error
    lines = [*report.table(per_clip=True), ""] if arguments.per_clip else []
    print(*map(printable, lines + report.table()), sep="\n")
    if arguments.json:
        arguments.json.write_text(report.json() + "\n", encoding="utf-8")
    if arguments.plots:
        from keepsight_trackers.evaluation.plots import save_plots  # Matplotlib is slow to load

        save_plots(arguments.plots, report.scores())


def _evaluate(arguments: argparse.Namespace) -> Report:
    names = arguments.tracker or ([] if arguments.results else [DEFAULT_TRACKER])
    trackers = _factories(names, arguments.param)
    clips = _chosen_clips(arguments)
    report = Report()
    short_names = [*trackers, *(folder.name for folder in arguments.results)]
    for folder in dict.fromkeys(arguments.results):
        is_clear = folder.name and short_names.count(folder.name) == 1
        for clip in clips:
            report.add(folder.name if is_clear else f"{folder}/", clip, load_tracks(folder, clip))
    # A place that cannot be written should fail now, not after the run.
    for folder in (arguments.save, arguments.plots):
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
    check_destinations(arguments.json)
    if trackers:
        _run_trackers(trackers, clips, arguments, report)
    return report


def _run_trackers(
    trackers: dict[str, TrackerFactory],
    clips: Sequence[Clip],
    arguments: argparse.Namespace,
    report: Report,
) -> None:
    detector = SimulatedDetector(seed=arguments.seed) if arguments.corrections else None
    workers = arguments.workers or loky.cpu_count()
    with progress_bar(sum(len(clip.targets) for clip in clips)) as advance:
        for clip, results in run_clips(clips, trackers, detector, workers):
            for name, tracks in results.items():
                report.add(name, clip, tracks)
                if arguments.save:
                    save_tracks(arguments.save / name, clip, tracks)
            for _ in clip.targets:
                advance()


def _factories(
    words: Sequence[str], settings: Sequence[tuple[str, float]]
) -> dict[str, TrackerFactory]:
    names = [name.strip() for word in words for name in word.split(",")]
    if "all" in names:
        names = list(tracker_names())
    parameters: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, value in settings:
        owner, _, setting = key.rpartition(".")
        if not names or (owner and owner not in names):
            raise CommandError(f"--param {key} is for a tracker that is not being run")
        for name in [owner] if owner else names:
            parameters[name][setting] = value
    for name, values in parameters.items():
        TargetGroup(name, values)  # a wrong name or value fails here, before any work
    return {name: partial(create, name, **values) for name, values in parameters.items()}


def _chosen_clips(arguments: argparse.Namespace) -> list[Clip]:
    clips = find_clips(arguments.folder)
    for pattern in arguments.clip:
        if not any(fnmatch(clip.name, pattern) for clip in clips):
            raise CommandError(f"no clip under {arguments.folder} is called {pattern}")
    patterns = arguments.clip or ["*"]
    clips = [clip for clip in clips if any(fnmatch(clip.name, each) for each in patterns)]
    return [clip.first(arguments.frames) for clip in clips] if arguments.frames else clips
