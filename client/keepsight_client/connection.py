"""Keeps a session's stream open, redialling when it breaks. It does no I/O itself."""

import logging
import time
from collections.abc import Callable
from typing import Protocol

from grpc import StatusCode

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.backoff import pauses
from keepsight_client.errors import (
    KeepsightError,
    SessionClosedError,
    Status,
    UnavailableError,
    from_status,
)
from keepsight_client.ledger import Ledger
from keepsight_client.results import read_resume

_log = logging.getLogger("keepsight_client")

_CLOSE = pb.TrackRequest(close=pb.Close()).SerializeToString()
_DRAINING = Status(StatusCode.UNAVAILABLE, "the server is stopping", "DRAINING")
_MOST_REDIRECTS = 8


class Link(Protocol):
    """One attempt at a stream. It reports to `Connection.received` and `Connection.ended`."""

    def send(self, message: bytes | None) -> None:
        """Queue a message without blocking. None half-closes the stream."""

    def cancel(self) -> None:
        """Drop the stream."""


class Transport(Protocol):
    """The I/O under a session: threads for `Client`, tasks for `AsyncClient`."""

    def dial(self, connection: "Connection", delay: float) -> Link:
        """Start a stream in the background, after `delay` seconds."""

    def wake(self) -> None:
        """Make every waiting call look at the session again."""


class Connection:
    """Follows the redial rules of tracking.proto."""

    def __init__(
        self,
        transport: Transport,
        address: str,
        request: pb.Open,
        patience: float,
        deliver: Callable[[pb.TrackResponse], None],
    ) -> None:
        self.ledger = Ledger()
        self.opened: pb.Opened | None = None
        self.connected = False
        self.failure: KeepsightError | None = None
        """Why the session is over."""
        self.trouble: KeepsightError = UnavailableError(f"{address} does not answer")
        """Why the latest attempt failed."""
        self.last_result: pb.FrameResult | None = None
        self._transport = transport
        self._address = address
        self._request = request
        self._patience = patience
        self._deliver = deliver
        self._link: Link | None = None
        self._farewell: list[bytes | None] = []
        self.broken_since: float | None = None
        self._pauses = pauses(first=0.02, longest=1.0)

    def ensure_dialling(self) -> None:
        """Dial, unless a link is up or on its way."""
        if self._link is None and self.failure is None:
            self.broken_since = time.monotonic()
            self._dial(0.0)

    def send(self, message: bytes | None) -> None:
        """Send now if connected. Otherwise the ledger's backlog carries it later."""
        if self.connected and self._link is not None:
            self._link.send(message)

    def mark_healthy(self) -> None:
        """End an outage. Opening alone does not, since a resent frame may break the link again."""
        if self.broken_since is not None:
            self.broken_since = None
            self._pauses = pauses(first=0.02, longest=1.0)

    @property
    def leaving(self) -> bool:
        return bool(self._farewell)

    def leave(self, keep: bool) -> None:
        """Ask the server to end the stream, and to keep or delete the session."""
        if not self._farewell:
            self._farewell = [None] if keep else [_CLOSE, None]
            for message in self._farewell:
                self.send(message)

    def stop(self, failure: KeepsightError | None = None) -> None:
        """Drop the link for good."""
        self.failure = self.failure or failure or closed_error()
        self._hang_up()
        self.ledger = Ledger()
        self._transport.wake()

    def received(self, link: Link, response: pb.TrackResponse) -> None:
        if link is not self._link:
            return
        kind = response.WhichOneof("kind")
        if kind == "draining":
            self._drain(response.draining)
            return
        if kind == "opened":
            self._resume(response.opened)
        self._deliver(response)
        if kind == "opened":  # only now, since commands that the store lost have to go first
            for message in [*self.ledger.backlog(), *self._farewell]:
                self.send(message)
        self._transport.wake()

    def ended(self, link: Link, status: Status) -> None:
        if link is not self._link:
            return
        if status.code == StatusCode.OK and self.leaving:
            self.stop()
            return
        error = from_status(status, self._address)
        if isinstance(error, UnavailableError):
            self._redial(error)
        else:
            self.stop(error)

    def _resume(self, opened: pb.Opened) -> None:
        if self.opened is not None:
            _log.info("session %r resumed (%s)", opened.session_id, read_resume(opened))
        self.opened = opened
        self.connected = True
        self._request = pb.Open(
            session_id=opened.session_id,
            mode=pb.OPEN_MODE_RECONNECT,
            holder_id=self._request.holder_id,
        )
        self.ledger.history_seconds = opened.limits.history_seconds

    def _drain(self, draining: pb.Draining) -> None:
        if not self.connected:
            self._request.redirects += 1
        rebalancing = draining.reason == pb.DRAIN_REASON_REBALANCE
        at_once = self.connected or (rebalancing and self._request.redirects <= _MOST_REDIRECTS)
        self._redial(from_status(_DRAINING, self._address), at_once)

    def _redial(self, trouble: KeepsightError, at_once: bool = False) -> None:
        self._hang_up()
        self.trouble = trouble
        now = time.monotonic()
        if self.broken_since is None:
            self.broken_since = now
            _log.info("session %r is reconnecting: %s", self._request.session_id, trouble)
        # Past the deadline we rest, until a call that needs the server dials again.
        if now - self.broken_since < self._patience:
            self._dial(0.0 if at_once else next(self._pauses))

    def _dial(self, delay: float) -> None:
        # Presence matters: with `redirects` unset, the server would never rebalance us.
        self._request.redirects = self._request.redirects
        self._request.keyframe_lost = self.ledger.keyframe_lost
        if self.last_result is not None:
            self._request.last_result.CopyFrom(self.last_result)
        self._link = self._transport.dial(self, delay)
        self._link.send(pb.TrackRequest(open=self._request).SerializeToString())

    def _hang_up(self) -> None:
        link, self._link, self.connected = self._link, None, False
        if link is not None:
            link.cancel()


def closed_error() -> SessionClosedError:
    return SessionClosedError("the session is closed; open another")
