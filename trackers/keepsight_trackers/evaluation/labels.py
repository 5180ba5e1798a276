"""Label files, and the rules that pick the targets in them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .errors import EvaluationError
from .tables import Table

VISIBLE_FROM = 0.5
HIDDEN_UP_TO = 0.15

_START_VISIBILITY = 0.8
_MIN_ROWS = 50
_FRAMES_AFTER_LAST_ROW = 25
_PEDESTRIAN = 1
_MAX_FRAMES = 1_000_000  # nine hours; a target takes memory for every frame, labelled or not
_MAX_PIXELS = 1e9  # beyond any picture, and small enough to add and multiply


@dataclass(frozen=True)
class Truth:
    """One target's labels, a row a frame from the frame `start`. An absent target's box is NaN."""

    id: str
    start: int
    boxes: NDArray[np.float64]
    visibility: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def stop(self) -> int:
        return self.start + len(self)

    def first(self, frames: int) -> Truth:
        return Truth(self.id, self.start, self.boxes[:frames], self.visibility[:frames])


def read_single_target(path: Path, target_id: str) -> list[Truth]:
    """Reads `x y w h` for each frame. A file with no box, as OTB's Human4 has, holds no target."""
    table = Table.read(path)
    while table.rows and not any(table.rows[last := next(reversed(table.rows))]):
        del table.rows[last]  # a spreadsheet's empty rows
    if not table.rows:
        return []
    for line, cells in table.rows.items():
        if not any(cells):
            raise EvaluationError(
                f"{path}: line {line} has only separators; "
                "write NaN if the target is absent on that frame, or else delete the line"
            )
    boxes = table.boxes()
    _check_boxes(table, boxes)
    present = (boxes[:, 2] > 0) & (boxes[:, 3] > 0)
    if not present.any():
        return []
    boxes[~present] = np.nan
    start = int(present.argmax())
    return [Truth(target_id, start, boxes[start:], present[start:].astype(np.float64))]


def read_mot_targets(path: Path, width: int, height: int) -> list[Truth]:
    """Reads a MOTChallenge `gt.txt`, and keeps the people who can be followed from a clear view."""
    rows = _read_mot_rows(path)
    last_frame = int(rows[:, 0].max())
    rows = rows[rows[:, 6] == 1]
    if rows.shape[1] == 9:
        rows = rows[rows[:, 7] == _PEDESTRIAN]
        for frame, number in rows[~((rows[:, 8] >= 0) & (rows[:, 8] <= 1)), :2]:
            raise EvaluationError(
                f"{path}: the visibility of id {number:g} on frame {frame:g} is not from 0 to 1"
            )
    else:
        rows[:, 8] = 1  # these files have world coordinates in place of class and visibility
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    people = (rows[rows[:, 1] == number] for number in np.unique(rows[:, 1]))
    targets = (_mot_target(person, width, height, last_frame) for person in people)
    return [target for target in targets if target is not None]


def _read_mot_rows(path: Path) -> NDArray[np.float64]:
    table = Table.read(path)
    if table.width not in (9, 10) or not table.rows:
        raise EvaluationError(
            f"{path}: expected lines of 9 or 10 values (frame, id, x, y, width, height, flag, ...) "
            f"but found {table.width}"
        )
    rows = table.numbers()
    _check_boxes(table, rows[:, 2:6])
    rows = rows[np.isfinite(rows[:, :6]).all(axis=1)]
    frames = rows[:, 0]
    if not len(rows) or ((frames < 1) | (frames > _MAX_FRAMES) | (frames % 1 != 0)).any():
        raise EvaluationError(f"{path}: frames must be numbered from 1, up to {_MAX_FRAMES:,}")
    return rows


def _check_boxes(table: Table, boxes: NDArray[np.float64]) -> None:
    whole = (np.abs(boxes) < _MAX_PIXELS).all(axis=1) | np.isnan(boxes).all(axis=1)
    if not whole.all():
        raise EvaluationError(
            f"{table.path}: line {list(table.rows)[whole.argmin()]} has a missing or impossible "
            "value in its box; write NaN for all four if the target is absent"
        )


def _mot_target(rows: NDArray[np.float64], width: int, height: int, last: int) -> Truth | None:
    x, y, w, h = rows[:, 2:6].T
    inside = (x >= 1) & (y >= 1) & (x + w <= width) & (y + h <= height)
    clear = np.flatnonzero(inside & (rows[:, 8] >= _START_VISIBILITY))
    if not len(clear) or len(rows) - clear[0] < _MIN_ROWS:
        return None
    rows = rows[clear[0] :]
    frames = rows[:, 0].astype(int) - 1
    start = int(frames[0])
    length = min(frames[-1] + 1 + _FRAMES_AFTER_LAST_ROW, last) - start
    boxes, visibility = np.full((length, 4), np.nan), np.zeros(length)
    boxes[frames - start], visibility[frames - start] = rows[:, 2:6], rows[:, 8]
    return Truth(f"{rows[0, 1]:.0f}", start, boxes, visibility)
