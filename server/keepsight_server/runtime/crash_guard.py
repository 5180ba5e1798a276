"""Keeps a frame that crashes workers from being tried for ever."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from keepsight.v1 import tracking_pb2 as pb

from ..errors import Refusal
from ..media.frames import Incoming
from .crashes import NO_FRAME, FrameMark, FramesInHand

T = TypeVar("T")

_CRASHES_TO_REFUSE_FRAME = 2
_REPEATS_TO_REFUSE_SESSION = 3  # crashes on work that had been in hand at a crash before


class CrashGuard:
    """One crash makes a frame a suspect, and a second one has it refused.

    A suspect runs in isolation. So a frame that was only beside the culprit is not there again.
    """

    def __init__(self, in_hand: FramesInHand, digest: bytes, crashes: Sequence[FrameMark]) -> None:
        """Raises a Refusal if refusing single frames has not stopped the crashes."""
        counts = Counter(crashes)
        if len(crashes) - len(counts) >= _REPEATS_TO_REFUSE_SESSION:
            message = "the session keeps crashing workers; delete it, and report what it sent"
            raise Refusal(pb.ERROR_REASON_INTERNAL, message)
        self._refused = {each for each, n in counts.items() if n >= _CRASHES_TO_REFUSE_FRAME}
        self._last_suspect_id = max((mark.frame_id for mark in crashes), default=-1)
        self.needs_isolation = bool(crashes)
        """True until the session has got past its suspects."""
        self._in_hand = in_hand
        self._digest = digest
        self._slot = 0
        self._frame_id = 0

    def refusal_of(self, frame: Incoming) -> Refusal | None:
        if self._refused and (frame.frame_id, len(frame.data)) in self._refused:
            message = "a worker crashed twice on this frame, so it is not tried again"
            return Refusal(pb.ERROR_REASON_CORRUPT_FRAME, message)
        return None

    def watch(self, job: Callable[[], T]) -> T:
        """Runs a job that may handle frames, on the calling thread."""
        slot = self._slot = self._in_hand.claim_slot()
        self._in_hand.note(slot, self._digest, self._frame_id, NO_FRAME)
        try:
            return job()
        finally:
            self._in_hand.release_slot(slot)
            if self._frame_id > self._last_suspect_id:
                self.needs_isolation = False

    def note_frame(self, frame: Incoming) -> None:
        """The job in hand is starting on this frame."""
        self._frame_id = frame.frame_id
        self._in_hand.note(self._slot, self._digest, frame.frame_id, len(frame.data))
