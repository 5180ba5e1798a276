"""Adds each target just before the frame on which it starts is sent."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator

from keepsight_cli.arguments.boxes import InitialBox
from keepsight_client import Frame, Session

# The furthest that H.264 and H.265 let a picture stray from its place in display order.
_MAX_REORDER_DEPTH = 16


def add_targets_on_time(
    session: Session, frames: Iterable[Frame], boxes: list[InitialBox]
) -> Iterator[Frame]:
    """Pass the frames on, adding targets on the way. Frames are counted in display order."""
    waiting = list(boxes)
    unread = iter(frames)
    behind: deque[Frame] = deque(maxlen=_MAX_REORDER_DEPTH)
    ahead: deque[Frame] = deque()
    sent_count = 0
    while waiting and (frame := ahead.popleft() if ahead else next(unread, None)):
        if not frame.decode_only:
            display_index = sent_count
            is_packet = frame.keyframe is not None
            if is_packet and any(box.frame for box in waiting):
                ahead.extend(itertools.islice(unread, _MAX_REORDER_DEPTH - len(ahead)))
                sent_but_shown_later = len(behind) - _count_shown_before(behind, frame)
                display_index += _count_shown_before(ahead, frame) - sent_but_shown_later
            # After a jump of the clock, no frame may have had a box's index. It then starts late.
            overdue_index = sent_count - _MAX_REORDER_DEPTH
            for box in [box for box in waiting if box.frame in (display_index, overdue_index)]:
                session.add(box.target, box.box)
                waiting.remove(box)
            behind.append(frame)
            sent_count += 1
        yield frame
    yield from itertools.chain(ahead, unread)


def _count_shown_before(frames: Iterable[Frame], other: Frame) -> int:
    return sum(not each.decode_only and (each.time or 0) <= (other.time or 0) for each in frames)
