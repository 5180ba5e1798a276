"""Checks the boxes and times that callers give to a group."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import SupportsFloat

from keepsight_trackers.box import Box
from keepsight_trackers.errors import InvalidFrameError, InvalidParameterError
from keepsight_trackers.frame import Frame, as_frame
from keepsight_trackers.parts.arrays import Pixels


def checked_box(frame: Frame | Pixels, box: Iterable[SupportsFloat]) -> tuple[Frame, Box]:
    picture = as_frame(frame)
    return picture, Box.checked(box, picture.width, picture.height)


def checked_time(time: float | None) -> float | None:
    if time is not None and not (_is_number(time) and math.isfinite(time)):
        raise InvalidFrameError(f"a frame's time is a number of seconds, not {time!r:.80}")
    return None if time is None else float(time)


def checked_timeout(seconds: float) -> float:
    if not (_is_number(seconds) and seconds > 0):
        raise InvalidParameterError(
            f"lost_timeout must be a positive number of seconds, not {seconds!r:.80}"
        )
    return float(seconds)


def _is_number(value: object) -> bool:
    return isinstance(value, Real)
