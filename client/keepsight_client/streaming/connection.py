"""Keeps a session's stream open, redials it when it breaks, and enforces the timeouts."""

import copy
import logging
import time
from collections.abc import Callable, Generator
from typing import NamedTuple, Protocol

from grpc import StatusCode

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.common.backoff import FIRST_REDIAL_SECONDS, MAX_REDIAL_SECONDS, backoff_delays
from keepsight_client.errors import (
    DeadlineError,
    KeepsightError,
    SessionClosedError,
    UnavailableError,
)
from keepsight_client.wire.responses import read_resume
from keepsight_client.wire.statuses import CallStatus, error_from_status

type Steps[T] = Generator[float, None, T]

_log = logging.getLogger("keepsight_client")

_CLOSE = pb.TrackRequest(close=pb.Close()).SerializeToString()
_HALF_CLOSE = None
_DRAINING = CallStatus(StatusCode.UNAVAILABLE, "the server is stopping", "DRAINING")

# A busy worker may send a new session elsewhere this many times. The protocol fixes the number.
_MAX_REDIRECTS = 8
# A waiting operation checks its deadline at least this often.
_MAX_SLEEP_SECONDS = 1.0
# Closing never fails. If the server cannot be told in time, the session expires by itself.
_CLOSE_TIMEOUT_SECONDS = 10.0
_CLOSE_WHILE_BROKEN_TIMEOUT_SECONDS = 2.0
_CLOSE_POLL_SECONDS = 0.2


class Timeouts(NamedTuple):
    """How long an operation may wait, in seconds."""

    answer: float
    """For a connected server to answer."""
    connect: float
    """For a new session's server."""
    reconnect: float
    """For an open session's server to come back."""


class TrackCall(Protocol):
    """One `Track` call. It reports to `Connection.on_response` and `Connection.on_call_ended`."""

    def send(self, message: bytes | None) -> None:
        """Queue a serialised request without blocking. None half-closes the call."""

    def cancel(self) -> None:
        """Drop the call."""


class Transport(Protocol):
    """The I/O under a session: threads for `Session`, and tasks for `AsyncSession`."""

    def dial(self, connection: Connection, delay: float) -> TrackCall:
        """Start a call on a new channel in the background, after `delay` seconds."""

    def wake(self) -> None:
        """Resume every waiting operation, because the session's state has changed."""


class ConnectionListener(Protocol):
    """What a connection needs from the session that it carries."""

    def fill_open(self, request: pb.Open) -> None:
        """Add what the server needs to resume the session. Called before each dial."""

    def on_response(self, kind: str | None, response: pb.TrackResponse) -> None:
        """Handle a response, whose `kind` is the name of the field that is set."""

    def on_stopped(self) -> None:
        """Release what was kept for resending. Called when the session is over."""


class Connection:
    """One `Track` call after another, by the redial rules of tracking.proto."""

    def __init__(
        self,
        transport: Transport,
        listener: ConnectionListener,
        address: str,
        request: pb.Open,
        timeouts: Timeouts,
    ) -> None:
        self.final_error: KeepsightError | None = None
        """Why the session is over, or None while it can go on."""
        self._transport = transport
        self._listener = listener
        self._address = address
        self._request = request
        self._timeouts = timeouts
        self._call: TrackCall | None = None
        self._connected = False
        self._ever_opened = False
        self._closing_messages: list[bytes | None] = []
        self._last_dial_error: KeepsightError = UnavailableError(f"{address} does not answer")
        self._last_answer_time = 0.0
        self._broken_since: float | None = None
        self._backoff = backoff_delays(FIRST_REDIAL_SECONDS, MAX_REDIAL_SECONDS)

    def open(self) -> Steps[None]:
        """Dial, and wait until the server has opened the session."""
        try:
            yield from self.wait(lambda: self._connected)
        except BaseException:
            self._stop()
            raise

    def send(self, message: bytes | None) -> None:
        """Send now if connected. Otherwise the listener resends it after the next `Opened`."""
        if self._connected and self._call is not None:
            self._call.send(message)

    def wait(
        self, done: Callable[[], bool], answer_due: Callable[[], bool] = lambda: True
    ) -> Steps[None]:
        """Wait until `done()`. The timeouts run only while `answer_due()` is true."""
        started = time.monotonic()
        while not done():
            if self.final_error is not None:
                raise copy.copy(self.final_error)
            now = time.monotonic()
            if answer_due():
                yield min(self._time_left(started, now), _MAX_SLEEP_SECONDS)
            else:
                started = now
                yield _MAX_SLEEP_SECONDS

    def wait_to_send(self, has_room: Callable[[], bool]) -> Steps[None]:
        """Wait until `has_room()`. Raises if the session is closing or over."""
        if self.final_error is not None or not has_room():
            yield from self.wait(lambda: self.final_error is None and has_room())
        if self._closing_messages:
            raise _closed_error()

    def mark_healthy(self) -> None:
        """Note that the server answers. This restarts the timeouts, and ends any outage."""
        self._last_answer_time = time.monotonic()
        if self._broken_since is not None:
            self._broken_since = None
            self._backoff = backoff_delays(FIRST_REDIAL_SECONDS, MAX_REDIAL_SECONDS)

    def close(self, keep: bool) -> Steps[None]:
        """End the stream, and ask the server to keep the session or to delete it."""
        if not self._ever_opened:
            self._stop()
        if not self._closing_messages:
            self._closing_messages = [_HALF_CLOSE] if keep else [_CLOSE, _HALF_CLOSE]
            for message in self._closing_messages:
                self.send(message)
        deadline = time.monotonic() + _CLOSE_TIMEOUT_SECONDS
        try:
            while self.final_error is None and (now := time.monotonic()) < deadline:
                if not self._connected and self._broken_since is not None:
                    # A broken stream leaves the session kept, so only a deletion awaits a redial.
                    broken_seconds = now - self._broken_since
                    if keep or broken_seconds > _CLOSE_WHILE_BROKEN_TIMEOUT_SECONDS:
                        break
                yield _CLOSE_POLL_SECONDS
        finally:
            self._stop()

    def on_response(self, call: TrackCall, response: pb.TrackResponse) -> None:
        """Called by the transport for each response. Those of a dropped call are ignored."""
        if call is not self._call:
            return
        kind = response.WhichOneof("kind")
        if kind == "draining":
            self._on_draining(response.draining)
            return
        if kind == "opened":
            self._on_opened(response.opened)
        self._listener.on_response(kind, response)
        if kind == "opened":  # The close has to follow what the listener has just resent.
            for message in self._closing_messages:
                self.send(message)
        self._transport.wake()

    def on_call_ended(self, call: TrackCall, status: CallStatus) -> None:
        """Called by the transport when a call has ended, for whatever reason."""
        if call is not self._call:
            return
        if status.code == StatusCode.OK and self._closing_messages:
            self._stop()
            return
        error = error_from_status(status, self._address)
        if isinstance(error, UnavailableError):
            self._redial(error)
        else:
            self._stop(error)

    def _time_left(self, started: float, now: float) -> float:
        """The seconds until an operation times out. Raises if it has, and dials if need be."""
        timeouts = self._timeouts
        if self._broken_since is None and self._connected:
            left = max(started, self._last_answer_time) + timeouts.answer - now
            if left <= 0:
                raise DeadlineError(
                    f"no answer in {timeouts.answer:g} s; check the server's load, or raise the "
                    "timeout. What was sent may still take effect"
                )
            return left
        timeout = timeouts.reconnect if self._ever_opened else timeouts.connect
        left = max(started, self._last_answer_time, self._broken_since or 0.0) + timeout - now
        if left <= 0:
            raise copy.copy(self._last_dial_error)
        if self._call is None:
            self._broken_since = now
            self._dial(delay=0.0)
        return left

    def _on_opened(self, opened: pb.Opened) -> None:
        if self._ever_opened:
            _log.info("session %r resumed (%s)", opened.session_id, read_resume(opened))
        self._ever_opened = self._connected = True
        self._request = pb.Open(
            session_id=opened.session_id,
            mode=pb.OPEN_MODE_RECONNECT,
            holder_id=self._request.holder_id,
        )

    def _on_draining(self, draining: pb.Draining) -> None:
        if not self._connected:
            self._request.redirects += 1
        rebalancing = draining.reason == pb.DRAIN_REASON_REBALANCE
        at_once = self._connected or (rebalancing and self._request.redirects <= _MAX_REDIRECTS)
        self._redial(error_from_status(_DRAINING, self._address), at_once)

    def _redial(self, error: KeepsightError, at_once: bool = False) -> None:
        self._drop_call()
        self._last_dial_error = error
        now = time.monotonic()
        if self._broken_since is None:
            self._broken_since = now
            _log.info("session %r is reconnecting: %s", self._request.session_id, error)
        # After the timeouts have passed, dialling pauses until an operation needs the server.
        if now - self._broken_since < max(self._timeouts.connect, self._timeouts.reconnect):
            self._dial(delay=0.0 if at_once else next(self._backoff))

    def _dial(self, delay: float) -> None:
        # The server rebalances only a client that has set this field, even to 0.
        if not self._request.HasField("redirects"):
            self._request.redirects = 0
        self._listener.fill_open(self._request)
        self._call = self._transport.dial(self, delay)
        self._call.send(pb.TrackRequest(open=self._request).SerializeToString())

    def _drop_call(self) -> None:
        call, self._call, self._connected = self._call, None, False
        if call is not None:
            call.cancel()

    def _stop(self, error: KeepsightError | None = None) -> None:
        self.final_error = self.final_error or error or _closed_error()
        self._drop_call()
        self._listener.on_stopped()
        self._transport.wake()


def _closed_error() -> SessionClosedError:
    return SessionClosedError("the session is closed; open another")
