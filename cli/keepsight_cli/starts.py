"""Adds each target just before the frame on which it starts is sent."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator

from keepsight_cli.boxes import FirstBox
from keepsight_client import Frame, Session

# The furthest that H.264 and H.265 let a picture stray from its place in display order.
_MOST_REORDERED = 16


def start_targets(
    session: Session, frames: Iterable[Frame], boxes: list[FirstBox]
) -> Iterator[Frame]:
    """Pass the frames on, adding targets on the way. Frames are counted as a viewer sees them."""
    waiting = list(boxes)
    unread = iter(frames)
    behind: deque[Frame] = deque(maxlen=_MOST_REORDERED)
    ahead: deque[Frame] = deque()
    shown = 0
    while waiting and (frame := ahead.popleft() if ahead else next(unread, None)):
        if not frame.decode_only:
            place = shown
            if frame.keyframe is not None and any(box.frame for box in waiting):
                ahead.extend(itertools.islice(unread, _MOST_REORDERED - len(ahead)))
                place += _count_earlier(ahead, frame) - len(behind) + _count_earlier(behind, frame)
            # The second case is a clock that jumped, so that no frame took the box's place.
            due = [box for box in waiting if box.frame in (place, shown - _MOST_REORDERED)]
            for box in due:
                session.add(box.target, box.box)
                waiting.remove(box)
            behind.append(frame)
            shown += 1
        yield frame
    yield from itertools.chain(ahead, unread)


def _count_earlier(frames: Iterable[Frame], than: Frame) -> int:
    return sum(not each.decode_only and (each.time or 0) <= (than.time or 0) for each in frames)
