"""Reads a detector's boxes from a MOTChallenge file: frame, id, x, y, width, height, score."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from keepsight_cli.errors import CommandError
from keepsight_client import Detection

ScoreRange = tuple[float, float]

_FORM = "FRAME,ID,X,Y,WIDTH,HEIGHT,SCORE"
# The columns that are read: their places in MOTChallenge form, and what headings call them.
_PLACES = (0, 2, 3, 4, 5, 6)
_HEADINGS = (
    "frame(id|no|num|number|index)?",
    "(bb|bbox)?(x|x1|xmin|left)",
    "(bb|bbox)?(y|y1|ymin|top)",
    "(bb|bbox)?(w|width)",
    "(bb|bbox)?(h|height)",
    "score|conf|confidence",
)
_OTHER_BOX_FORMS = {
    "corners": "(bb|bbox)?(x2|xmax|right)",
    "centres": "cx|xc|xcent(er|re)|cent(er|re)x",
}
_NO_SCORE = -1  # MOTChallenge's mark for a column that is not used
_MIN_REGULAR_FRAMES = 8  # fewer may be evenly spaced by chance


def read_detections(path: Path, score_range: ScoreRange | None) -> dict[int, list[Detection]]:
    """The detections of each frame that has any, by frames counted from 0.

    Scores within `score_range` are spread over 0 to 1, and those beyond it are clipped.
    """
    rows = list(_rows(path))
    unscored = all(row[-1] == _NO_SCORE for _, row in rows)
    by_frame = defaultdict(list)
    for number, (frame, *box, score) in rows:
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
    if rows and all(height <= 1 for _, (*_, height, _) in rows):
        raise _fault(path, rows[0][0], f"no box is over 1 pixel high; write {_FORM}, in pixels")
    return dict(by_frame)


def detector_rhythm(frames: Collection[int]) -> tuple[int, int]:
    """The interval and first frame of a detector that plainly ran only on every Nth frame."""
    if len(frames) < _MIN_REGULAR_FRAMES:
        return 1, 0
    first = min(frames)
    interval = math.gcd(*(frame - first for frame in frames))
    return interval, first % interval


def _rows(path: Path) -> Iterator[tuple[int, list[float]]]:
    """Each row's line number, and its frame, box and score."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    first_text = width = None
    named_places: Sequence[int] = ()
    for number, line in enumerate(lines, 1):
        is_comment = line.lstrip().startswith("#")
        fields = _fields(line.lstrip().lstrip("#") if is_comment else line)
        if not fields or (is_comment and width):
            continue
        if width is None and (is_comment or not any(map(_is_number, fields))):
            places = _read_heading(path, number, fields)
            # In a comment, words before the first column's name are not columns.
            if places and not (is_comment and places[0]):
                named_places = places
            first_text = first_text or (None if is_comment else number)
            continue
        # A decimal comma, or a row that was cut short, would shift the columns unnoticed.
        width = width or len(fields)
        if len(fields) != width:
            raise _fault(path, number, f"it has {len(fields)} values, and the first row {width}")
        values = [fields[place] if place < width else "" for place in named_places or _PLACES]
        if not all(map(_is_number, values)):
            raise _fault(path, number, f"write finite numbers as {_FORM}, not '{line[:80]}'")
        yield number, [float(value) for value in values]
    if width is None and first_text and not named_places:
        raise _fault(path, first_text, f"no row has the form {_FORM}, in UTF-8")


def _read_heading(path: Path, line_number: int, fields: list[str]) -> list[int] | None:
    """The places of the columns that are read, if the line names them all."""
    names = [re.sub(r"[\W_]", "", field.lower()) for field in fields]

    def place_of(pattern: str) -> int | None:
        return next((i for i, name in enumerate(names) if re.fullmatch(pattern, name)), None)

    places = [place for place in map(place_of, _HEADINGS) if place is not None]
    if len(places) == len(_HEADINGS):
        return places
    for form, pattern in _OTHER_BOX_FORMS.items():
        # Other columns are named too, so it is no title that happens to hold such a word.
        if places and place_of(pattern) is not None:
            raise _fault(path, line_number, f"the boxes are given by their {form}; write {_FORM}")
    return None


def _fields(line: str) -> list[str]:
    """Where semicolons or tabs separate the values, a comma is a decimal point."""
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
