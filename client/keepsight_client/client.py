"""`Client` and `AsyncClient`: a server's address and credentials, and the calls to it."""

import asyncio
import threading
from collections.abc import Mapping
from typing import Generic, Self, TypeVar

from keepsight_client.catalog import SessionInfo, TrackerInfo
from keepsight_client.frames import Codec
from keepsight_client.session import AsyncSession, BaseSession, Session
from keepsight_client.streaming.connection import Timeouts
from keepsight_client.tls import TLS
from keepsight_client.transport import tasks, threads
from keepsight_client.transport.endpoint import Endpoint
from keepsight_client.wire import calls, requests

T = TypeVar("T")
SessionT = TypeVar("SessionT", bound=BaseSession)


class BaseClient(Generic[SessionT]):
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
        self._sessions_lock = threading.Lock()

    @property
    def address(self) -> str:
        """The server, as HOST:PORT."""
        return self._endpoint.address

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.address}>"

    def _register(self, session: SessionT) -> SessionT:
        """Keep a session for `close`, which has to end it even if its caller has dropped it."""
        with self._sessions_lock:
            self._sessions = [each for each in self._sessions if not each._is_over]
            self._sessions.append(session)
        return session

    def _take_sessions(self) -> list[SessionT]:
        with self._sessions_lock:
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

    def list_sessions(self) -> list[SessionInfo]:
        """The caller's sessions on every worker, ordered by id."""
        return self._run(calls.list_sessions())

    def get_session(self, session_id: str) -> SessionInfo:
        """One session, with its targets."""
        return self._run(calls.get_session(session_id))

    def delete_session(self, session_id: str) -> None:
        """Delete a session and its stored data, ending its stream if it has one."""
        self._run(calls.delete_session(session_id))

    def close(self) -> None:
        """Leave the sessions that are still open. Those that you named are kept for a resume."""
        for session in self._take_sessions():
            session._leave(interrupted=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, operation: calls.UnaryCalls[T]) -> T:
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

    async def list_sessions(self) -> list[SessionInfo]:
        """The caller's sessions on every worker, ordered by id."""
        return await self._run(calls.list_sessions())

    async def get_session(self, session_id: str) -> SessionInfo:
        """One session, with its targets."""
        return await self._run(calls.get_session(session_id))

    async def delete_session(self, session_id: str) -> None:
        """Delete a session and its stored data, ending its stream if it has one."""
        await self._run(calls.delete_session(session_id))

    async def close(self) -> None:
        """Leave the sessions that are still open. Those that you named are kept for a resume."""
        await asyncio.gather(*(each._leave(interrupted=True) for each in self._take_sessions()))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run(self, operation: calls.UnaryCalls[T]) -> T:
        return await tasks.run_calls(self._endpoint, operation, self._timeouts.answer)
