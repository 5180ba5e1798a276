"""Keeps a frame that crashes workers from being tried for ever."""

from collections import Counter
from collections.abc import Callable, Sequence

from ..errors import Failure, Reason, Refusal
from ..media.frames import EncodedFrame
from .crashes import NO_FRAME, FrameMark, FramesInProgress

_CRASHES_TO_REFUSE_FRAME = 2
_REPEATS_TO_REFUSE_SESSION = 3  # crashes on work that had been in progress at a crash before


class CrashGuard:
    """One crash makes a frame a suspect, and a second one has it refused.

    A suspect runs while no other job does. So a frame that merely ran beside the one that crashed
    the worker is not blamed a second time.
    """

    def __init__(
        self, in_progress: FramesInProgress, digest: bytes, crashes: Sequence[FrameMark]
    ) -> None:
        """Raises a Refusal if refusing single frames has not stopped the crashes."""
        counts = Counter(crashes)
        if len(crashes) - len(counts) >= _REPEATS_TO_REFUSE_SESSION:
            message = "the session keeps crashing workers; delete it, and report what it sent"
            raise Refusal(Reason.INTERNAL, message)
        self._refused = {each for each, n in counts.items() if n >= _CRASHES_TO_REFUSE_FRAME}
        self._last_suspect_id = max((mark.frame_id for mark in crashes), default=-1)
        self.needs_isolation = bool(crashes)
        """True until the session has got past its suspects."""
        self._in_progress = in_progress
        self._digest = digest
        self._slot = 0
        self._frame_id = 0

    def check(self, frame: EncodedFrame) -> Failure | None:
        """Says why a frame must not be tried, if so."""
        if self._refused and (frame.frame_id, len(frame.data)) in self._refused:
            message = "a worker crashed twice on this frame, so it is not tried again"
            return Failure(Reason.CORRUPT_FRAME, message)
        return None

    def watch[T](self, job: Callable[[], T]) -> T:
        """Runs a job on the calling thread, so that a crash in it can be traced to its frame."""
        slot = self._slot = self._in_progress.claim_slot()
        self._in_progress.note(slot, self._digest, self._frame_id, NO_FRAME)
        try:
            return job()
        finally:
            self._in_progress.release_slot(slot)
            if self._frame_id > self._last_suspect_id:
                self.needs_isolation = False

    def note_frame(self, frame: EncodedFrame) -> None:
        """Called by a watched job as it starts on a frame."""
        self._frame_id = frame.frame_id
        self._in_progress.note(self._slot, self._digest, frame.frame_id, len(frame.data))
