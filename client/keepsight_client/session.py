"""`Session` and `AsyncSession`: one camera's stream, with any number of targets.

Both run the operations of one `SessionProtocol`, and differ only in how they wait.
"""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Mapping
from typing import Any, Self, SupportsIndex

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.frames import Detection, FrameLike
from keepsight_client.results import Receipt, Reply, Resume, Target
from keepsight_client.streaming.connection import Timeouts, Transport
from keepsight_client.streaming.pipeline import Pipeline, check_is_iterable
from keepsight_client.streaming.protocol import SessionProtocol
from keepsight_client.transport.endpoint import Endpoint
from keepsight_client.transport.tasks import TaskTransport, iterate_off_loop
from keepsight_client.transport.threads import ThreadTransport
from keepsight_client.wire import requests
from keepsight_client.wire.requests import BoxLike, SizeLike
from keepsight_client.wire.responses import read_targets

# How long leaving `stream` waits for a source that is in the middle of reading a frame.
_FEEDER_GRACE_SECONDS = 1.0


class BaseSession:
    """The properties that `Session` and `AsyncSession` share."""

    def __init__(
        self, transport: Transport, address: str, request: pb.Open, timeouts: Timeouts
    ) -> None:
        self._protocol = SessionProtocol(transport, address, request, timeouts)
        self._connection = self._protocol.connection
        # Whoever names a session may come back for it after a failure or a restart.
        self._keep_if_interrupted = bool(request.session_id)

    @property
    def id(self) -> str:
        """The name to resume the session by."""
        return self._protocol.opened.session_id

    @property
    def tracker(self) -> str:
        """The name of the tracker in use."""
        return self._protocol.opened.settings.tracker

    @property
    def worker(self) -> str:
        """The server process that holds the session, as HOST:PID."""
        return self._protocol.opened.worker

    @property
    def resumed(self) -> Resume:
        """How much of the session came back when it was last opened or reconnected."""
        return self._protocol.resumed

    @property
    def resumed_targets(self) -> Mapping[str, Target]:
        """The targets that the session had when it was last opened or reconnected."""
        return read_targets(self._protocol.opened.targets)

    @property
    def next_frame_id(self) -> int:
        """The id that the next frame sent will get. Ids count up by one."""
        return self._protocol.next_frame_id

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id!r}>"

    @property
    def _is_over(self) -> bool:
        return self._connection.final_error is not None


class Session(BaseSession):
    """One camera's stream, from `Client.session`.

    Any thread may call it, also while another runs `stream`.
    """

    def __init__(self, endpoint: Endpoint, request: pb.Open, timeouts: Timeouts) -> None:
        self._transport = ThreadTransport(endpoint)
        super().__init__(self._transport, endpoint.address, request, timeouts)
        self._transport.run(self._connection.open())

    def track(
        self,
        frame: FrameLike,
        *,
        time: float | None = None,
        detections: Iterable[Detection] | None = None,
    ) -> Reply:
        """Send one frame, captured at `time` seconds, and wait for its reply.

        `detections` are what a detector found in it, where [] means that it found nothing.
        Raises for a bad frame, for bad detections, or for an accepted box that has failed after
        all. The frame's reply is then in `error.reply`, and the session stays usable.
        """
        return self._transport.run(self._protocol.track(frame, time, detections))

    def stream(self, frames: Iterable[FrameLike], *, window: int | None = None) -> Generator[Reply]:
        """Yield one reply per frame, in display order, sending up to `window` frames ahead.

        A bad frame's reply has `error` set. `frames` is read on a thread of its own, so that a
        reply never waits for the camera's next frame.
        """
        check_is_iterable(frames)
        pipeline = Pipeline(self._protocol, window, self._transport.wake)
        feeder = threading.Thread(target=self._feed, args=(pipeline, frames), daemon=True)
        feeder.start()
        try:
            while (reply := self._transport.run(pipeline.take())) is not None:
                yield reply
        finally:
            with self._transport.lock:
                pipeline.abandon()
            feeder.join(_FEEDER_GRACE_SECONDS)

    def add(
        self,
        target_id: str,
        box: BoxLike,
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
        drawn_on: SizeLike | None = None,
        label: str = "",
    ) -> Receipt:
        """Start a target at `box`, which is (x, y, width, height) on the next frame sent.

        For a box that was drawn on a recent frame, give that frame's id as `at`, or its capture
        time as `at_time`. `drawn_on` is the (width, height) of the picture that the box was drawn
        on, if that was scaled from the frame. With a `label`, only detections of that kind match
        it. Returns once the server has accepted the box.
        """
        command = requests.add_command(target_id, box, at, at_time, drawn_on, label)
        return self._transport.run(self._protocol.command(command))

    def correct(
        self,
        target_id: str,
        box: BoxLike,
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
        drawn_on: SizeLike | None = None,
        forget: bool = False,
    ) -> Receipt:
        """Move a target to `box`, which is given as for `add`.

        With `forget`, its appearance is learned anew, for when the wrong object was followed.
        """
        command = requests.correct_command(target_id, box, at, at_time, drawn_on, forget)
        return self._transport.run(self._protocol.command(command))

    def detect(
        self,
        detections: Iterable[Detection],
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
    ) -> Receipt:
        """Give what a detector found in a recent frame, named as for `add`, or in the next one.

        [] means that it ran and found nothing. The next reply shows the effect.
        """
        return self._transport.run(self._protocol.detect(detections, at, at_time))

    def pin(self, target_id: str) -> Receipt:
        """Make a detector's target your own, so that missing detections never end it."""
        return self._transport.run(self._protocol.command(requests.pin_command(target_id)))

    def remove(self, target_id: str) -> Receipt:
        """Drop a target, and any box that is waiting for it."""
        return self._transport.run(self._protocol.command(requests.remove_command(target_id)))

    def close(self) -> None:
        """End the session and delete it from the server."""
        self._transport.run(self._connection.close(keep=False))

    def detach(self) -> None:
        """Let go of the session, which can be resumed by its id until it expires."""
        self._transport.run(self._connection.close(keep=True))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._leave(interrupted=error_type is not None)

    def _leave(self, interrupted: bool) -> None:
        self._transport.run(self._connection.close(interrupted and self._keep_if_interrupted))

    def _feed(self, pipeline: Pipeline, frames: Iterable[FrameLike]) -> None:
        failure = None
        try:
            for frame in frames:
                if not self._transport.run(pipeline.feed(frame)):
                    break
        except BaseException as error:
            failure = error
        with self._transport.lock:
            pipeline.finish(failure)


class AsyncSession(BaseSession):
    """One camera's stream, from `AsyncClient.session`.

    Open it with `async with` or `await`. Any task may then call it.
    """

    def __init__(self, endpoint: Endpoint, request: pb.Open, timeouts: Timeouts) -> None:
        self._transport = TaskTransport(endpoint)
        super().__init__(self._transport, endpoint.address, request, timeouts)

    async def track(
        self,
        frame: FrameLike,
        *,
        time: float | None = None,
        detections: Iterable[Detection] | None = None,
    ) -> Reply:
        """Send one frame, captured at `time` seconds, and wait for its reply.

        Raises as `Session.track` does, and the session stays usable.
        """
        return await self._transport.run(self._protocol.track(frame, time, detections))

    async def stream(
        self, frames: Iterable[FrameLike] | AsyncIterable[FrameLike], *, window: int | None = None
    ) -> AsyncGenerator[Reply]:
        """Yield one reply per frame, in display order, sending up to `window` frames ahead.

        A bad frame's reply has `error` set. A plain iterator may block, so it is read on a thread.
        """
        check_is_iterable(frames)
        pipeline = Pipeline(self._protocol, window, self._transport.wake)
        source = frames if isinstance(frames, AsyncIterable) else iterate_off_loop(frames)
        feeder = asyncio.create_task(self._feed(pipeline, source))
        try:
            while (reply := await self._transport.run(pipeline.take())) is not None:
                yield reply
        finally:
            pipeline.abandon()
            feeder.cancel()

    async def add(
        self,
        target_id: str,
        box: BoxLike,
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
        drawn_on: SizeLike | None = None,
        label: str = "",
    ) -> Receipt:
        """Start a target at `box`, which is (x, y, width, height) on the next frame sent.

        `at` or `at_time` names a recent frame instead. `Session.add` describes each argument.
        """
        command = requests.add_command(target_id, box, at, at_time, drawn_on, label)
        return await self._transport.run(self._protocol.command(command))

    async def correct(
        self,
        target_id: str,
        box: BoxLike,
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
        drawn_on: SizeLike | None = None,
        forget: bool = False,
    ) -> Receipt:
        """Move a target to `box`, given as for `add`. With `forget`, it is learned anew."""
        command = requests.correct_command(target_id, box, at, at_time, drawn_on, forget)
        return await self._transport.run(self._protocol.command(command))

    async def detect(
        self,
        detections: Iterable[Detection],
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
    ) -> Receipt:
        """Give what a detector found in a recent frame, as `Session.detect` does."""
        return await self._transport.run(self._protocol.detect(detections, at, at_time))

    async def pin(self, target_id: str) -> Receipt:
        """Make a detector's target your own, so that missing detections never end it."""
        return await self._transport.run(self._protocol.command(requests.pin_command(target_id)))

    async def remove(self, target_id: str) -> Receipt:
        """Drop a target, and any box that is waiting for it."""
        return await self._transport.run(self._protocol.command(requests.remove_command(target_id)))

    async def close(self) -> None:
        """End the session and delete it from the server."""
        await self._transport.run(self._connection.close(keep=False))

    async def detach(self) -> None:
        """Let go of the session, which can be resumed by its id until it expires."""
        await self._transport.run(self._connection.close(keep=True))

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._transport.run(self._connection.open())
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        await self._leave(interrupted=error_type is not None)

    async def _leave(self, interrupted: bool) -> None:
        await self._transport.run(self._connection.close(interrupted and self._keep_if_interrupted))
        await self._transport.wait_closed()

    async def _feed(self, pipeline: Pipeline, frames: AsyncIterable[FrameLike]) -> None:
        failure = None
        try:
            async for frame in frames:
                if not await self._transport.run(pipeline.feed(frame)):
                    break
        except (Exception, asyncio.CancelledError) as error:
            failure = error
        pipeline.finish(failure)
