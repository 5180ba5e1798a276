"""Gives each frame its detections, and adds each target just before its first frame is sent."""

import dataclasses
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping

from keepsight_cli.arguments.boxes import InitialBox
from keepsight_client import Detection, Frame, Session

# The furthest that H.264 and H.265 let a picture stray from its place in display order.
_MAX_REORDER_DEPTH = 16


def add_targets_on_time(
    session: Session, frames: Iterable[Frame], boxes: list[InitialBox]
) -> Iterator[Frame]:
    """Pass the frames on, adding targets on the way. Frames are counted in display order."""
    waiting = list(boxes)
    counter = _DisplayCounter(frames)
    while waiting and (frame := counter.next_frame()):
        if not frame.decode_only:
            index = counter.count(frame, look_ahead=any(box.frame for box in waiting))
            # After a jump of the clock, no frame may have had a box's index. It then starts late.
            overdue_index = counter.shown_count - 1 - _MAX_REORDER_DEPTH
            for box in [box for box in waiting if box.frame in (index, overdue_index)]:
                session.add(box.target, box.box)
                waiting.remove(box)
        yield frame
    yield from iter(counter.next_frame, None)


def attach_detections(
    frames: Iterable[Frame],
    detections: Mapping[int, list[Detection]],
    detector_ran: Callable[[int], bool],
) -> Iterator[Frame]:
    """A file has no row for a frame in which the detector found nothing."""
    counter = _DisplayCounter(frames)
    while frame := counter.next_frame():
        if not frame.decode_only and detector_ran(index := counter.count(frame)):
            frame = dataclasses.replace(frame, detections=detections.get(index, []))
        yield frame


class _DisplayCounter:
    """Hands out frames in the order sent, and finds each one's place in display order."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self.shown_count = 0
        self._unread = iter(frames)
        self._behind: deque[Frame] = deque(maxlen=_MAX_REORDER_DEPTH)
        self._ahead: deque[Frame] = deque()

    def next_frame(self) -> Frame | None:
        return self._ahead.popleft() if self._ahead else next(self._unread, None)

    def count(self, frame: Frame, look_ahead: bool = True) -> int:
        """The display index of the frame just handed out. Looking ahead delays a live camera."""
        index, behind, ahead = self.shown_count, self._behind, self._ahead
        is_packet = frame.keyframe is not None
        if is_packet and look_ahead:
            ahead.extend(itertools.islice(self._unread, _MAX_REORDER_DEPTH - len(ahead)))
            index += sum(not each.decode_only and _is_before(each, frame) for each in ahead)
            index -= sum(_is_before(frame, each) for each in behind)
        if is_packet:
            behind.append(frame)
        self.shown_count += 1
        return index


def _is_before(frame: Frame, other: Frame) -> bool:
    return (frame.time or 0) < (other.time or 0)
