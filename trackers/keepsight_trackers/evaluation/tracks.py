"""What a tracker said about a target, and the result files that hold it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .clips import Clip
from .errors import EvaluationError
from .labels import Truth
from .tables import Table

_HEADER = "frame,x,y,width,height,occluded,confidence,cpu_ms"


@dataclass(frozen=True)
class Track:
    """A row for each row of the target's labels. What a tracker does not give is NaN."""

    boxes: NDArray[np.float64]
    flagged: NDArray[np.bool_]
    confidence: NDArray[np.float64]
    cpu_ms: NDArray[np.float64]

    @classmethod
    def blank(cls, frames: int) -> Track:
        boxes, unknown = np.full((frames, 4), np.nan), np.full(frames, np.nan)
        return cls(boxes, np.zeros(frames, np.bool_), unknown, unknown.copy())


def save_tracks(folder: Path, clip: Clip, tracks: Sequence[Track]) -> None:
    """Writes `folder`/SET/CLIP/TARGET.csv for each of the clip's targets."""
    folder = folder / clip.set_name / clip.name
    folder.mkdir(parents=True, exist_ok=True)
    for truth, track in zip(clip.targets, tracks, strict=True):
        frames = np.arange(truth.start, truth.stop)
        rows = np.column_stack([frames, track.boxes, track.flagged, track.confidence, track.cpu_ms])
        np.savetxt(folder / f"{truth.id}.csv", rows, "%.9g", ",", header=_HEADER, comments="")


def load_tracks(folder: Path, clip: Clip) -> list[Track]:
    """Reads a track for each of the clip's targets from one tracker's folder of results."""
    return [_read_track(_result_file(folder, clip, truth), truth) for truth in clip.targets]


def _result_file(folder: Path, clip: Clip, truth: Truth) -> Path:
    stems = [f"{clip.name}/{truth.id}", f"{clip.name}-{truth.id}", f"{clip.name}.{truth.id}"]
    if len(clip.targets) == 1:
        stems.append(clip.name)
    candidates = [
        base / f"{stem}{suffix}"
        for base in (folder / clip.set_name, folder)
        for stem in stems
        for suffix in (".csv", ".txt")
    ]
    for path in candidates:
        if path.is_file():
            return path
    raise EvaluationError(f"no result for target {truth.id} of {clip}: expected {candidates[0]}")


def _read_track(path: Path, truth: Truth) -> Track:
    table = Table.read(path)
    boxes = table.boxes()

    def column(name: str, default: float | NDArray[np.int64]) -> NDArray[np.float64]:
        if name in table.names:
            return table.column(table.names.index(name))
        return np.full(len(boxes), default, np.float64)

    wanted = np.arange(truth.start, truth.stop)
    frames = column("frame", truth.start + np.arange(len(boxes)))
    found, rows, _ = np.intersect1d(frames, wanted, return_indices=True)
    if len(found) < len(wanted):
        raise EvaluationError(
            f"{path} has no row for frame {np.setdiff1d(wanted, found)[0]}; "
            f"the target runs from frame {truth.start} to {truth.stop - 1}"
        )
    if np.isin(frames, wanted).sum() > len(wanted):
        raise EvaluationError(f"{path} has several rows for one frame; give each target a file")
    confidence = column("confidence", np.nan)[rows]
    if ((confidence < 0) | (confidence > 1)).any():
        raise EvaluationError(f"{path}: confidence must be from 0 to 1")
    flagged = column("occluded", 0)[rows] > 0
    return Track(boxes[rows], flagged, confidence, column("cpu_ms", np.nan)[rows])
