"""Finds the frame that a caller wants to look at."""

from ..errors import frame_not_available
from ..media.frames import ReadyFrame
from ..media.packets import Packet
from ..media.pictures import FrameExcerpt, excerpt_of
from ..media.source import FrameSource
from .timeline import FrameStamp, Timeline


class Pictures:
    def __init__(self, source: FrameSource, timeline: Timeline, quarter_turns: int) -> None:
        self._source = source
        self._timeline = timeline
        self._quarter_turns = quarter_turns

    def excerpt(
        self, frame_id: int | None, allow_older: bool, last_decoded: ReadyFrame | None
    ) -> FrameExcerpt:
        """With no id, that of the newest good frame. Raises a Refusal."""
        stamp = self._timeline.newest if frame_id is None else self._timeline.find(frame_id)
        if stamp is None and frame_id is None:
            raise frame_not_available("no good frame has come since the session was last opened")
        if stamp is None:
            raise self._timeline.out_of_reach(f"frame {frame_id}")
        at_hand = last_decoded and last_decoded.frame.frame_id == stamp.frame_id
        decoded = last_decoded.decoded if last_decoded and at_hand else None
        if allow_older and frame_id is None:
            stamp = stamp if decoded else self._keyframe_of(stamp)
        else:
            self._timeline.hold(stamp)  # someone may draw on it
        return excerpt_of(self._source, stamp, self._quarter_turns, decoded)

    def _keyframe_of(self, stamp: FrameStamp) -> FrameStamp:
        keyframe = self._source.history.keyframe_of(stamp.frame_id)
        is_whole = isinstance(keyframe, Packet) and not keyframe.intra_refresh
        return (keyframe and is_whole and self._timeline.find(keyframe.frame_id)) or stamp
