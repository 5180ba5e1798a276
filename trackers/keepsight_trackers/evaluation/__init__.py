"""Scores trackers against labelled clips: find the clips, run or load tracks, measure, report."""

from .clips import Clip, find_clips
from .corrections import SimulatedDetector
from .errors import EvaluationError
from .labels import Truth
from .metrics import Score, score
from .report import Report
from .runner import run_clip, run_clips
from .tracks import Track, load_tracks, save_tracks

__all__ = [
    "Clip",
    "EvaluationError",
    "Report",
    "Score",
    "SimulatedDetector",
    "Track",
    "Truth",
    "find_clips",
    "load_tracks",
    "run_clip",
    "run_clips",
    "save_tracks",
    "score",
]
