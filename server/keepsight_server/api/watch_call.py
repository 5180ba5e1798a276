"""One Watch call: it follows a session from worker to worker, and writes its results."""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from keepsight.relay.v1 import relay_pb2 as relayed
from keepsight.v1 import tracking_pb2 as pb

from ..errors import Reason, Refusal
from ..limits import MAX_IN_FLIGHT
from ..messages.results import read_error
from ..store import Key, StoreUnavailable
from ..telemetry import metrics
from .access import Context
from .routing.router import Location, Router
from .watch_backlog import WatchBacklog
from .watch_writer import WatchWriter

_RENEW_SECONDS = 3.0
_CHECK_SECONDS = 1.0
_QUIET_SECONDS = 0.5  # with no result for this long, the session may have moved
_MIN_POLL_SECONDS = 0.05
_POLL_SHARE = 0.25  # of the time since the last result, so a long wait costs the store little


class WatchCall:
    def __init__(
        self,
        context: Context,
        key: Key,
        request: pb.WatchRequest,
        router: Router,
        meter: metrics.Meter,
    ) -> None:
        """Raises a Refusal."""
        if not 0 <= request.previews.max_rate < math.inf:
            raise Refusal(Reason.INVALID_REQUEST, "the previews' rate must be a number, 0 or more")
        self._key = key
        self._request = request
        self._router = router
        self._backlog = WatchBacklog(meter)
        self._writer = WatchWriter(context, self._backlog)
        self._address: str | None = None
        self._created_unix_us = 0
        self._watching: pb.Watching | None = None
        self._sequence = 0
        self._recent_frame_ids: deque[int] = deque(maxlen=MAX_IN_FLIGHT)
        self._heard_at = monotonic() - _QUIET_SECONDS
        self._moved = asyncio.Event()

    async def serve(self) -> None:
        """Returns when the session has ended. Raises a Refusal."""
        location = await self._router.locate(self._key)
        self._created_unix_us = location.record.session.created_unix_us
        self._go_to(location)
        with self._router.switchboard.call(self._key, self._on_answer) as ask:
            follower = asyncio.create_task(self._follow(ask))
            follower.add_done_callback(self._on_followed)
            try:
                await self._writer.ended
            finally:
                follower.cancel()
                if self._address:
                    ask(self._address, relayed.Question(unsubscribe=relayed.Unsubscribe()))

    def _on_followed(self, follower: asyncio.Task[None]) -> None:
        if not follower.cancelled() and (error := follower.exception()):
            self._writer.fail(error)
        self._writer.close()

    async def _follow(self, ask: Callable[[str, relayed.Question], None]) -> None:
        """Keeps a subscription at whichever worker holds the session, until the session ends."""
        while True:
            if self._address:
                ask(self._address, self._subscription())
            renew_at = monotonic() + _RENEW_SECONDS
            await self._pause()
            while self._is_flowing and monotonic() < renew_at:
                await self._pause()
            if self._is_flowing:
                continue
            try:
                location = await self._router.locate(self._key)
            except StoreUnavailable:
                continue
            except Refusal:
                if self._address:  # the holder's last results may still be on their way
                    await self._wait_for_move(_QUIET_SECONDS)
                return
            if location.record.session.created_unix_us != self._created_unix_us:
                return
            self._go_to(location)

    @property
    def _is_flowing(self) -> bool:
        return bool(self._address) and monotonic() - self._heard_at < _QUIET_SECONDS

    async def _pause(self) -> None:
        seconds = _CHECK_SECONDS
        if not self._is_flowing:
            seconds = min((monotonic() - self._heard_at) * _POLL_SHARE, seconds)
            await asyncio.sleep(_MIN_POLL_SECONDS)
        await self._wait_for_move(seconds)

    async def _wait_for_move(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._moved.wait()
        self._moved.clear()

    def _go_to(self, location: Location) -> None:
        self._address = location.address
        if not location.address:
            self._begin(location.record.session.frame_count)

    def _subscription(self) -> relayed.Question:
        subscribe = relayed.Subscribe(request=self._request, created_unix_us=self._created_unix_us)
        if self._watching:
            subscribe.request.after_sequence = self._sequence
        return relayed.Question(subscribe=subscribe)

    def _begin(self, latest_sequence: int) -> None:
        if self._watching is None:
            resumes = self._request.HasField("after_sequence")
            sequence = self._request.after_sequence if resumes else latest_sequence
            self._sequence = self._backlog.written_sequence = sequence
            self._watching = pb.Watching(sequence=sequence, created_unix_us=self._created_unix_us)
            self._writer.begin(pb.WatchResponse(watching=self._watching).SerializeToString())

    def _on_answer(self, answer: relayed.Answer) -> None:
        match answer.WhichOneof("kind"):
            case "result":
                self._on_result(answer.result)
            case "watching":
                self._begin(answer.watching.sequence)
                # A store that has lost frames must not silence the watch until they are made up.
                self._sequence = min(self._sequence, answer.watching.sequence + MAX_IN_FLIGHT)
            case "not_here":
                self._address = None
                self._moved.set()
            case "error":
                self._writer.fail(Refusal(*read_error(answer.error)))

    def _on_result(self, result: relayed.Result) -> None:
        sequence, frame_id = result.sequence, result.frame_id
        self._begin(sequence - 1)
        self._heard_at = monotonic()
        # After a move a result may come twice. After a crash a frame may be answered again under a
        # new sequence, and a new frame under an old one.
        recent_ids = self._recent_frame_ids
        is_later = sequence > self._sequence or frame_id > max(recent_ids, default=frame_id)
        if is_later and frame_id not in recent_ids:
            recent_ids.append(frame_id)
            self._sequence = sequence
            self._backlog.put(sequence, result.response, result.picture)
            self._writer.flush()
