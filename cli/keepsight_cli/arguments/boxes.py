"""Reads `--box [NAME=]X,Y,W,H[@FRAME]` as people type and paste it."""

import math
import re
from dataclasses import dataclass

from keepsight_cli.errors import CommandError

_SEPARATORS = re.compile(r"[\s,;()\[\]{}]+")
_PIECE_OF_A_BOX = re.compile(r"[\d\s.,;()\[\]{}@-]+")
_FORM = "X,Y,WIDTH,HEIGHT, such as 83,200,35,131 or car=83,200,35,131@25"


@dataclass(frozen=True)
class InitialBox:
    """Where, and on which frame, a target starts."""

    target: str
    box: tuple[float, ...]
    frame: int


def join_box_words(words: list[str]) -> list[str]:
    """Make one word of each `--box` and its value.

    A shell splits `--box [83, 200, 35, 131]` at the spaces, and argparse takes `-5,0,9,9` for
    an option.
    """
    joined: list[str] = []
    for word in words:
        last = joined[-1] if joined else ""
        if last == "--box" and not word.startswith("--"):
            joined[-1] = f"--box={word}"
        elif last.startswith("--box=") and _continues(last.rpartition("=")[2], word):
            joined[-1] = f"{last} {word}"
        else:
            joined.append(word)
    return joined


def parse_boxes(texts: list[str], start_frame: int) -> list[InitialBox]:
    """Parse every `--box`. A target with no name is called by its place: 1, 2, and so on."""
    boxes = [_parse(text, str(place), start_frame) for place, text in enumerate(texts, 1)]
    names = [box.target for box in boxes]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise CommandError(f"two boxes are named '{repeated}'; give each its own name")
    return boxes


def _fields(text: str) -> list[str]:
    return [field for field in _SEPARATORS.split(text) if field]


def _continues(value: str, word: str) -> bool:
    incomplete = len(_fields(value)) < 4 or not _fields(word)
    return incomplete and _PIECE_OF_A_BOX.fullmatch(word) is not None


def _parse(text: str, default_name: str, default_frame: int) -> InitialBox:
    name, _, value = text.rpartition("=")
    numbers, at, frame = value.partition("@")
    try:
        box = tuple(float(field) for field in _fields(numbers))
    except ValueError:
        box = ()
    if len(box) != 4 or (at and not frame.strip().isdecimal()):
        raise CommandError(f"cannot read --box '{text}': write {_FORM}")
    if not all(map(math.isfinite, box)) or min(box[2:]) <= 0:
        raise CommandError(f"--box '{text}' needs finite numbers, and a width and height above 0")
    return InitialBox(name.strip() or default_name, box, int(frame) if at else default_frame)
