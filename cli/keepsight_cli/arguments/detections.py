"""Reads a detector's boxes from a MOTChallenge file: frame, id, x, y, width, height, score."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from keepsight_cli.errors import CommandError
from keepsight_client import Detection

ScoreRange = tuple[float, float]

_FORM = "FRAME,ID,X,Y,WIDTH,HEIGHT,SCORE"
_COLUMN_COUNT = 7
_NO_SCORE = -1  # MOTChallenge's mark for a column that is not used
_FAR_CORNER = re.compile(r"\b(x_?2|x_?max|(bb_)?right)\b", re.IGNORECASE)
_MIN_REGULAR_FRAMES = 8  # fewer may be evenly spaced by chance


def read_detections(path: Path, score_range: ScoreRange | None) -> dict[int, list[Detection]]:
    """The detections of each frame that has any, by frames counted from 0.

    Scores within `score_range` are spread over 0 to 1, and those beyond it are clipped.
    """
    rows = list(_rows(path))
    unscored = all(row[-1] == _NO_SCORE for _, row in rows)
    by_frame = defaultdict(list)
    for number, (frame, _, *box, score) in rows:
        if frame < 1 or frame % 1:
            raise _fault(path, number, f"frames are whole numbers from 1, not {frame:g}")
        if min(box[2:]) < 0:
            raise _fault(path, number, f"a width or height is negative; the columns are {_FORM}")
        if unscored:
            score = 1.0
        elif score_range:
            low, high = score_range
            score = min(max((score - low) / (high - low), 0.0), 1.0)
        elif not 0 <= score <= 1:
            scores = [row[-1] for _, row in rows]
            raise _fault(
                path,
                number,
                f"score {score:g} is not from 0 to 1; say what scale the detector uses, as in "
                f"--score-range=0,100 (this file's run from {min(scores):g} to {max(scores):g})",
            )
        by_frame[int(frame) - 1].append(Detection(box, score))
    return dict(by_frame)


def detector_rhythm(frames: Collection[int]) -> tuple[int, int]:
    """The interval and first frame of a detector that plainly ran only on every Nth frame."""
    if len(frames) < _MIN_REGULAR_FRAMES:
        return 1, 0
    first = min(frames)
    interval = math.gcd(*(frame - first for frame in frames))
    return interval, first % interval


def _rows(path: Path) -> Iterator[tuple[int, list[float]]]:
    """Each row's line number and first seven values."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    first_heading, width = None, None
    for number, line in enumerate(lines, 1):
        fields = _fields(line)
        if not any(fields) or line.lstrip().startswith("#"):
            continue
        if width is None and not any(map(_is_number, fields)):
            if _FAR_CORNER.search(line):
                raise _fault(path, number, f"the boxes are given by their corners; write {_FORM}")
            first_heading = first_heading or number
            continue
        # A decimal comma, or a row that was cut short, would shift the columns unnoticed.
        width = width or len(fields)
        if len(fields) != width:
            raise _fault(path, number, f"it has {len(fields)} values, and the first row {width}")
        values = fields[:_COLUMN_COUNT]
        if len(values) < _COLUMN_COUNT or not all(map(_is_number, values)):
            raise _fault(path, number, f"write finite numbers as {_FORM}, not '{line[:80]}'")
        yield number, [float(value) for value in values]
    if width is None and first_heading:
        raise _fault(path, first_heading, f"no row has the form {_FORM}, in UTF-8")


def _fields(line: str) -> list[str]:
    """Where semicolons or tabs part the values, a comma is a decimal point."""
    if re.search(r"[;\t]", line.strip()):
        fields = re.split(r"[;\t]", line.replace(",", "."))
    else:
        fields = line.split("," if "," in line else None)
    fields = [field.strip().strip('"') for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _fault(path: Path, line_number: int, problem: str) -> CommandError:
    return CommandError(f"{path}, line {line_number}: {problem}")
