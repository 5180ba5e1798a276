"""One call of `stream`: a feeder sends frames while the caller takes replies."""

import logging
from collections import deque
from collections.abc import Callable, Iterable

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.errors import InvalidFrameError, InvalidSettingsError
from keepsight_client.frames import Frame, FrameLike
from keepsight_client.results import Reply
from keepsight_client.streaming.connection import Steps
from keepsight_client.streaming.protocol import SessionProtocol

_log = logging.getLogger("keepsight_client")

_DEFAULT_WINDOW = 8


def check_is_iterable(frames: object) -> None:
    """Refuse a single frame in place of many. Bytes would otherwise be read one by one."""
    iterable = isinstance(frames, Iterable) or hasattr(frames, "__aiter__")
    if isinstance(frames, str | bytes) or not iterable:
        raise InvalidFrameError("`stream` takes an iterable of frames; for one, use `track`")


class Pipeline:
    """Bounds the frames in flight: those that are sent, and whose replies are not yet taken."""

    def __init__(
        self, protocol: SessionProtocol, window: int | None, wake: Callable[[], None]
    ) -> None:
        if window is None:
            # The server can skip to the latest frame only if that frame is not held back here.
            skips = protocol.opened.settings.overload_policy == pb.OVERLOAD_POLICY_KEEP_LATEST
            window = protocol.opened.limits.max_in_flight if skips else _DEFAULT_WINDOW
        if window < 1:
            raise InvalidSettingsError(f"window is at least 1, not {window}")
        self._protocol = protocol
        self._window = window
        self._wake = wake
        self._replies: deque[Reply] = deque()
        self._in_flight_count = 0
        self._finished = False
        self._source_error: BaseException | None = None

    def feed(self, item: FrameLike) -> Steps[bool]:
        """Send a frame, and wait for room for the next. Returns whether one is still wanted."""
        if self._finished:
            return False
        frame = item if isinstance(item, Frame) else Frame(item)
        yield from self._protocol.send_frame(frame, self._replies.append)
        if not frame.decode_only:
            self._in_flight_count += 1
        # A full window waits for the caller to take a reply, so no timeout applies.
        yield from self._protocol.connection.wait(self._has_room, answer_due=lambda: False)
        return not self._finished

    def finish(self, error: BaseException | None) -> None:
        """Called when the source has ended. Its error is raised after the replies that are due."""
        if not self._finished:
            self._finished, self._source_error = True, error
            self._protocol.flush()
            self._wake()

    def abandon(self) -> None:
        """Called when the caller leaves the loop. Replies still on their way are dropped."""
        if not self._finished:
            self._protocol.mark_gap()  # The feeder may have read a frame that it will not send.
            self.finish(None)

    def take(self) -> Steps[Reply | None]:
        """Wait for the next reply. Returns None after the last."""
        yield from self._protocol.connection.wait(self._can_take, self._is_answer_due)
        if self._replies:
            self._in_flight_count -= 1
            self._wake()
            reply = self._replies.popleft()
            for error in reply.failed_commands:
                if error.target_id is None:
                    _log.warning("detections were refused: %s", error)
                else:
                    _log.warning("the box for target %r was refused: %s", error.target_id, error)
            return reply
        if self._source_error is not None:
            raise self._source_error
        return None

    def _has_room(self) -> bool:
        return self._finished or self._in_flight_count < self._window + self._protocol.reorder_depth

    def _can_take(self) -> bool:
        return bool(self._replies) or (self._finished and not self._in_flight_count)

    def _is_answer_due(self) -> bool:
        return self._finished or self._in_flight_count > self._protocol.reorder_depth
