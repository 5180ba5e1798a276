"""One call of `stream`: a feeder sends frames while the caller takes replies."""

import logging
from collections import deque
from collections.abc import Callable

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.errors import InvalidSettingsError
from keepsight_client.exchange import Exchange, Steps
from keepsight_client.frames import Frame, FrameLike
from keepsight_client.results import Reply

_log = logging.getLogger("keepsight_client")

_DEFAULT_WINDOW = 8


class Pipeline:
    """Bounds the frames that have been sent and whose replies the caller has not yet taken."""

    def __init__(self, exchange: Exchange, window: int | None, wake: Callable[[], None]) -> None:
        if window is None:
            # The server can only skip to the latest frame if we let that frame go.
            skips = exchange.opened.settings.overload_policy == pb.OVERLOAD_POLICY_KEEP_LATEST
            window = exchange.opened.limits.max_in_flight if skips else _DEFAULT_WINDOW
        if window < 1:
            raise InvalidSettingsError(f"window is at least 1, not {window}")
        self._exchange = exchange
        self._window = window
        self._wake = wake
        self._replies: deque[Reply] = deque()
        self._untaken = 0
        self._finished = False
        self._source_error: BaseException | None = None

    def feed(self, item: FrameLike) -> Steps[bool]:
        """Send a frame, and wait for room for the next. Returns whether one is still wanted."""
        if self._finished:
            return False
        frame = item if isinstance(item, Frame) else Frame(item)
        yield from self._exchange.send_frame(frame, self._replies.append)
        self._untaken += not frame.decode_only
        yield from self._exchange.wait(self._has_room, owed=lambda: False)
        return not self._finished

    def finish(self, error: BaseException | None) -> None:
        """The source has ended. Its error, if any, is raised after the replies that are due."""
        if not self._finished:
            self._finished, self._source_error = True, error
            self._exchange.flush()
            self._wake()

    def abandon(self) -> None:
        """The caller has left. Replies still on their way are dropped."""
        if not self._finished:
            self._exchange.gap_ahead = True
            self.finish(None)

    def take(self) -> Steps[Reply | None]:
        """The next reply, or None after the last."""
        yield from self._exchange.wait(self._can_take, self._is_owed_a_reply)
        if self._replies:
            self._untaken -= 1
            self._wake()
            reply = self._replies.popleft()
            for error in reply.failed_commands:
                _log.warning("the box for target %r was refused: %s", error.target_id, error)
            return reply
        if self._source_error is not None:
            raise self._source_error
        return None

    def _has_room(self) -> bool:
        return self._finished or self._untaken < self._window + self._exchange.held

    def _can_take(self) -> bool:
        return bool(self._replies) or (self._finished and not self._untaken)

    def _is_owed_a_reply(self) -> bool:
        return self._finished or self._untaken > self._exchange.held
