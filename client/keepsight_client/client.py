"""`Client` and `AsyncClient`: a server's address and credentials, and the calls to it."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Mapping
from typing import Any, Self, SupportsIndex
from weakref import WeakSet

from keepsight_client.catalog import CallerInfo, SessionInfo, TrackerInfo
from keepsight_client.control import AsyncControl, Control
from keepsight_client.events import Event
from keepsight_client.frames import Codec
from keepsight_client.results import Picture, Reply
from keepsight_client.session import AsyncSession, BaseSession, Session
from keepsight_client.streaming.connection import Timeouts
from keepsight_client.streaming.feeds import EventFeed, Feed, WatchFeed
from keepsight_client.subscription import Subscription
from keepsight_client.tls import TLS
from keepsight_client.transport import tasks, threads
from keepsight_client.transport.endpoint import Endpoint
from keepsight_client.wire import calls, requests
from keepsight_client.wire.requests import SizeLike


class BaseClient[SessionT: BaseSession]:
    """The settings that `Client` and `AsyncClient` share, and their list of open sessions."""

    def __init__(
        self,
        address: str = "localhost:50051",
        *,
        tls: TLS | bool = False,
        token: str | None = None,
        insecure: bool = False,
        timeout: float = 30.0,
        connect_timeout: float = 5.0,
        reconnect_timeout: float = 30.0,
    ) -> None:
        """Check the settings. Nothing is dialled until it is needed.

        Args:
            address: The server, as HOST:PORT.
            tls: True to trust the public authorities, or a `TLS` with PEM files.
            token: A bearer token. It goes to another machine only over TLS.
            insecure: Send the token without TLS all the same.
            timeout: The seconds to wait for a connected server's answer.
            connect_timeout: The seconds to keep trying to open a session.
            reconnect_timeout: The seconds to wait for an open session's server to come back.
        """
        self._endpoint = Endpoint(address, TLS() if tls is True else tls or None, token, insecure)
        self._timeouts = Timeouts(timeout, connect_timeout, reconnect_timeout)
        self._sessions: list[SessionT] = []
        self._subscriptions: WeakSet[Subscription[Any]] = WeakSet()
        self._lock = threading.Lock()

    @property
    def address(self) -> str:
        """The server, as HOST:PORT."""
        return self._endpoint.address

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.address}>"

    def _register(self, session: SessionT) -> SessionT:
        """Keep a session for `close`, which has to end it even if its caller has dropped it."""
        with self._lock:
            self._sessions = [each for each in self._sessions if not each._is_over]
            self._sessions.append(session)
        return session

    def _take_sessions(self) -> list[SessionT]:
        with self._lock:
            sessions, self._sessions = self._sessions, []
        return sessions


class Client(BaseClient[Session]):
    """Opens sessions on a Keepsight server. Threads may share it."""

    def session(
        self,
        tracker: str | None = None,
        *,
        session_id: str | None = None,
        resume: bool = False,
        parameters: Mapping[str, float] | None = None,
        codec: Codec | None = None,
        rotation: int = 0,
        keep_latest: bool = False,
        lost_timeout: float | None = None,
        end_on_exit: bool = False,
        labels: Mapping[str, str] | None = None,
        matching: Mapping[str, float] | None = None,
    ) -> Session:
        """Open a session for one camera, on a connection of its own.

        Args:
            tracker: A name from `list_trackers`. By default the server chooses.
            session_id: The name to resume the session by. By default the server makes one.
            resume: Take over the session of this id if it exists. It keeps its own settings.
            parameters: The tracker's parameters, by the names that `list_trackers` gives.
            codec: "h264" or "h265" to send video packets in place of pictures.
            rotation: The degrees to turn frames clockwise: 0, 90, 180 or 270.
            keep_latest: A server that falls behind skips to the newest frame.
            lost_timeout: The seconds that a target may go unseen before it ends, 60 by default.
            end_on_exit: A target that leaves the picture ends, and is not searched for.
            labels: Your own notes, which `list_sessions` shows.
            matching: How detections start, keep and retire targets, such as {"start_score": 0.8}.
                With {"new_targets": False} they only correct the targets that you add.
        """
        settings = requests.session_settings(
            tracker=tracker,
            parameters=parameters,
            codec=codec,
            rotation=rotation,
            keep_latest=keep_latest,
            lost_timeout=lost_timeout,
            end_on_exit=end_on_exit,
            labels=labels,
            matching=matching,
        )
        request = requests.create_session(session_id, settings, resume)
        return self._register(Session(self._endpoint, request, self._timeouts))

    def resume(self, session_id: str) -> Session:
        """Take over an existing session. Raises SessionNotFoundError if it has expired."""
        request = requests.resume_session(session_id)
        return self._register(Session(self._endpoint, request, self._timeouts))

    def health(self) -> bool:
        """Whether the server is ready to track. Raises UnavailableError if nothing answers."""
        return self._run(calls.check_health())

    def list_trackers(self) -> list[TrackerInfo]:
        """The server's trackers, with their parameters."""
        return self._run(calls.list_trackers())

    def list_sessions(
        self, *, labels: Mapping[str, str] | None = None, stalled: bool | None = None
    ) -> list[SessionInfo]:
        """The caller's sessions by id: all, or those that have these labels and that `stalled`."""
        return self._run(calls.list_sessions(labels, stalled))

    def get_session(self, session_id: str) -> SessionInfo:
        """One session, with its targets."""
        return self._run(calls.get_session(session_id))

    def delete_session(self, session_id: str) -> None:
        """Delete a session with its stored data and events, ending its stream if it has one."""
        self._run(calls.delete_session(session_id))

    def watch(
        self,
        session_id: str,
        *,
        preview_rate: float | None = None,
        preview_size: SizeLike | None = None,
        recent: bool = False,
    ) -> Subscription[Reply]:
        """The replies that a session's sender gets from now on, until the session ends.

        A watcher that falls behind skips ahead, and `reply.missed` says by how many. With
        `preview_rate` (pictures a second, 5 by default) or `preview_size` (the largest width and
        height), some replies also have their frame in `reply.picture`. With `recent`, it begins
        with the last 64 replies, which show the targets even if no more frames come.
        """
        request = requests.watch_request(session_id, preview_rate, preview_size, recent)
        return self._subscribe(WatchFeed(request, self._timeouts))

    def control(self, session_id: str) -> Control:
        """Commands for a session that another client is feeding."""
        return Control(self._endpoint, session_id, self._timeouts)

    def get_picture(
        self,
        session_id: str,
        *,
        at: SupportsIndex | None = None,
        max_size: SizeLike | None = None,
        allow_older: bool = False,
    ) -> Picture:
        """A JPEG of a session's latest frame, or of the recent one whose id is `at`.

        It is scaled down to fit `max_size`, which is (width, height). For a thumbnail, set
        `allow_older`: video with nothing to track then gives its last keyframe, which is cheap.
        """
        request = requests.picture_request(session_id, at, max_size, allow_older)
        return self._run(calls.get_picture(request, self._timeouts.connect))

    def events(
        self,
        after: str | None = None,
        *,
        session_id: str | None = None,
        recent: int | None = None,
        follow: bool = True,
    ) -> Subscription[Event]:
        """The events of the caller's sessions in order: first the stored ones, then the new.

        Args:
            after: The `cursor` of the last event that you have handled. Raises CursorExpiredError
                if later events are no longer kept. Without it, they start at the oldest.
            session_id: Only this session's events.
            recent: Without `after`, start with only this many of the newest. 0 gives only new ones.
            follow: Wait for new events. With False, the loop ends after the stored ones.
        """
        request = requests.events_request(after, session_id, recent, follow)
        return self._subscribe(EventFeed(request, self._timeouts))

    def get_caller(self) -> CallerInfo:
        """Who the server takes this client to be, and whether its token is read-only."""
        return self._run(calls.get_caller())

    def close(self) -> None:
        """End the subscriptions, and leave the open sessions. Named ones are kept for a resume."""
        with self._lock:
            subscriptions = list(self._subscriptions)
        for subscription in subscriptions:
            subscription.close()
        for session in self._take_sessions():
            session._leave(interrupted=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _subscribe[T](self, feed: Feed[T]) -> Subscription[T]:
        subscription = Subscription(self._endpoint, feed)
        with self._lock:
            self._subscriptions.add(subscription)
        return subscription

    def _run[T](self, operation: calls.UnaryCalls[T]) -> T:
        return threads.run_calls(self._endpoint, operation, self._timeouts.answer)


class AsyncClient(BaseClient[AsyncSession]):
    """`Client` for asyncio: the same calls, awaited."""

    def session(
        self,
        tracker: str | None = None,
        *,
        session_id: str | None = None,
        resume: bool = False,
        parameters: Mapping[str, float] | None = None,
        codec: Codec | None = None,
        rotation: int = 0,
        keep_latest: bool = False,
        lost_timeout: float | None = None,
        end_on_exit: bool = False,
        labels: Mapping[str, str] | None = None,
        matching: Mapping[str, float] | None = None,
    ) -> AsyncSession:
        """A session for one camera. Open it with `async with` or `await`.

        `Client.session` describes each argument.
        """
        settings = requests.session_settings(
            tracker=tracker,
            parameters=parameters,
            codec=codec,
            rotation=rotation,
            keep_latest=keep_latest,
            lost_timeout=lost_timeout,
            end_on_exit=end_on_exit,
            labels=labels,
            matching=matching,
        )
        request = requests.create_session(session_id, settings, resume)
        return self._register(AsyncSession(self._endpoint, request, self._timeouts))

    def resume(self, session_id: str) -> AsyncSession:
        """An existing session, which `async with` or `await` takes over.

        That raises SessionNotFoundError if the session has expired.
        """
        request = requests.resume_session(session_id)
        return self._register(AsyncSession(self._endpoint, request, self._timeouts))

    async def health(self) -> bool:
        """Whether the server is ready to track. Raises UnavailableError if nothing answers."""
        return await self._run(calls.check_health())

    async def list_trackers(self) -> list[TrackerInfo]:
        """The server's trackers, with their parameters."""
        return await self._run(calls.list_trackers())

    async def list_sessions(
        self, *, labels: Mapping[str, str] | None = None, stalled: bool | None = None
    ) -> list[SessionInfo]:
        """The caller's sessions by id: all, or those that have these labels and that `stalled`."""
        return await self._run(calls.list_sessions(labels, stalled))

    async def get_session(self, session_id: str) -> SessionInfo:
        """One session, with its targets."""
        return await self._run(calls.get_session(session_id))

    async def delete_session(self, session_id: str) -> None:
        """Delete a session with its stored data and events, ending its stream if it has one."""
        await self._run(calls.delete_session(session_id))

    def watch(
        self,
        session_id: str,
        *,
        preview_rate: float | None = None,
        preview_size: SizeLike | None = None,
        recent: bool = False,
    ) -> AsyncGenerator[Reply]:
        """As `Client.watch`, for `async for`. The watch begins when the loop does."""
        request = requests.watch_request(session_id, preview_rate, preview_size, recent)
        return tasks.read_feed(self._endpoint, WatchFeed(request, self._timeouts))

    def control(self, session_id: str) -> AsyncControl:
        """Commands for a session that another client is feeding."""
        return AsyncControl(self._endpoint, session_id, self._timeouts)

    async def get_picture(
        self,
        session_id: str,
        *,
        at: SupportsIndex | None = None,
        max_size: SizeLike | None = None,
        allow_older: bool = False,
    ) -> Picture:
        """A JPEG of a session's latest frame, or of a recent one, as `Client.get_picture` gives."""
        request = requests.picture_request(session_id, at, max_size, allow_older)
        return await self._run(calls.get_picture(request, self._timeouts.connect))

    def events(
        self,
        after: str | None = None,
        *,
        session_id: str | None = None,
        recent: int | None = None,
        follow: bool = True,
    ) -> AsyncGenerator[Event]:
        """As `Client.events`, for `async for`."""
        request = requests.events_request(after, session_id, recent, follow)
        return tasks.read_feed(self._endpoint, EventFeed(request, self._timeouts))

    async def get_caller(self) -> CallerInfo:
        """Who the server takes this client to be, and whether its token is read-only."""
        return await self._run(calls.get_caller())

    async def close(self) -> None:
        """Leave the sessions that are still open. Those that you named are kept for a resume."""
        await asyncio.gather(*(each._leave(interrupted=True) for each in self._take_sessions()))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run[T](self, operation: calls.UnaryCalls[T]) -> T:
        return await tasks.run_calls(self._endpoint, operation, self._timeouts.answer)
