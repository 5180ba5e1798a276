"""Sends one session's pictures, status and events to one page, for as long as it listens."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, suppress

from aiohttp import web

from keepsight_cli.viewer import messages
from keepsight_cli.viewer.own_session import OwnSession
from keepsight_client import (
    AsyncClient,
    EventKind,
    FrameNotAvailableError,
    KeepsightError,
    Outcome,
    Picture,
    Reply,
    SessionDetachedError,
)

_MAX_PICTURE_RATE = 30
_PICTURES_IN_FLIGHT = 2  # one is on its way while the page paints the other
_STATUS_SECONDS = 1.0
_IDLE_SECONDS = 0.3  # with no result for this long, no preview is on its way
_BAD_FRAMES_SECONDS = 2.0
_RECENT_EVENTS = 100
_STALLS = (EventKind.CAMERA_STALLED, EventKind.CAMERA_CAME_BACK)
_HAS_PICTURE = (Outcome.TRACKED, Outcome.NO_TARGETS)


class Feed:
    """The page asks for each picture. Only the newest waits for it, so a slow page skips ahead."""

    def __init__(
        self,
        socket: web.WebSocketResponse,
        client: Callable[[], AsyncClient],
        session_id: str,
        picture_side: int,
        own_session: OwnSession | None,
    ) -> None:
        """`client` is asked again for each status, and raises once its visitor has signed out."""
        self._socket = socket
        self._client = client
        self._session_id = session_id
        self._size = picture_side, picture_side
        self._own_session = own_session
        self._newest: Reply | None = None
        """The newest result that has a picture to show, whether or not it came with it."""
        self._newest_at = time.monotonic()
        self._frame_error = ""
        self._offered: Reply | None = None
        self._unsent: asyncio.Queue[tuple[Reply, Picture]] = asyncio.Queue(1)
        self._room = asyncio.Semaphore(_PICTURES_IN_FLIGHT)

    async def run(self) -> None:
        """Returns when the page has left, or has been told why the feed cannot go on."""
        jobs = (
            self._read_requests,
            self._follow_results,
            self._fetch_still_pictures,
            self._send_pictures,
            self._report_status,
            self._follow_events,
        )
        tasks = [asyncio.create_task(job()) for job in jobs]
        try:
            await next(asyncio.as_completed(tasks))
        except KeepsightError as error:
            await send_problem(self._socket, messages.problem_json(error))
        except ConnectionError:
            pass  # the page left in the middle of a message
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _read_requests(self) -> None:
        async for _ in self._socket:
            self._room.release()

    async def _follow_results(self) -> None:
        replies = self._client().watch(
            self._session_id, preview_rate=_MAX_PICTURE_RATE, preview_size=self._size, recent=True
        )
        async with aclosing(replies):
            async for reply in replies:
                await self._take(reply)
        await send_problem(self._socket, {"reason": "SESSION_NOT_FOUND"})

    async def _take(self, reply: Reply) -> None:
        if reply.outcome in _HAS_PICTURE:
            self._newest, self._newest_at, self._frame_error = reply, time.monotonic(), ""
            if reply.picture:
                self._offer(reply, reply.picture)
        elif reply.error and time.monotonic() - self._newest_at > _BAD_FRAMES_SECONDS:
            self._frame_error = str(reply.error)
        # Until a picture has gone, the results may be from before this page was opened.
        for error in reply.failed_controls if self._offered else ():
            await self._socket.send_json({"type": "refusal", **messages.problem_json(error)})

    async def _fetch_still_pictures(self) -> None:
        """A paused or stalled session sends no previews, so its last frame is asked for."""
        asked_for = None
        while True:
            await asyncio.sleep(_IDLE_SECONDS / 2)
            reply = self._newest
            if reply is None or reply is self._offered or reply is asked_for or not self._is_idle:
                continue
            asked_for = reply
            with suppress(FrameNotAvailableError, SessionDetachedError):
                picture = await self._client().get_picture(
                    self._session_id, at=reply.frame_id, max_size=self._size
                )
                if reply is self._newest:
                    self._offer(reply, picture)

    @property
    def _is_idle(self) -> bool:
        return time.monotonic() - self._newest_at > _IDLE_SECONDS

    def _offer(self, reply: Reply, picture: Picture) -> None:
        if self._unsent.full():
            self._unsent.get_nowait()
        self._unsent.put_nowait((reply, picture))
        self._offered = reply

    async def _send_pictures(self) -> None:
        while await self._room.acquire():
            await self._socket.send_bytes(messages.frame_message(*await self._unsent.get()))

    async def _report_status(self) -> None:
        while True:
            newest = self._newest
            session = await self._client().get_session(self._session_id)
            # The saved targets can be some seconds older than the picture, and are then no use.
            is_current = newest is None or newest.frame_id <= (session.last_frame_id or 0)
            is_still = is_current and self._is_idle and newest is self._newest
            saved = [messages.target_json(target) for target in session.targets.values()]
            described = messages.session_json(session, self._own_session)
            await self._socket.send_json(
                {
                    "type": "status",
                    "session": described | {"frameError": self._frame_error},
                    "savedTargets": saved if is_still else None,
                }
            )
            await asyncio.sleep(_STATUS_SECONDS)

    async def _follow_events(self) -> None:
        events = self._client().events(session_id=self._session_id, recent=_RECENT_EVENTS)
        own = self._own_session
        is_played = own and own.playback and own.id == self._session_id
        async with aclosing(events):
            async for event in events:
                if is_played and event.kind in _STALLS:
                    continue  # it was only paused
                await self._socket.send_json({"type": "event", **messages.event_json(event)})


async def send_problem(socket: web.WebSocketResponse, problem: messages.Json) -> None:
    with suppress(ConnectionError):
        await socket.send_json({"type": "problem", **problem})
