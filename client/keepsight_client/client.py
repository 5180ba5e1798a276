"""What a client can do, written once for both clients."""

import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from typing import Generic, TypeAlias, TypeVar

from google.protobuf.message import Message
from google.protobuf.wrappers_pb2 import Int32Value

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client import catalog, messages
from keepsight_client.endpoint import SERVICE, TLS, Endpoint
from keepsight_client.errors import InvalidRequestError
from keepsight_client.exchange import Timeouts
from keepsight_client.frames import Codec

T = TypeVar("T")
SessionT = TypeVar("SessionT")

# Yields a method's path and request, and is sent the response.
Calls: TypeAlias = Generator[tuple[str, bytes], bytes, T]

_SERVING = 1


class ClientBase(ABC, Generic[SessionT]):
    """The settings of a client, and its calls as steps for it to run."""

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
        """Nothing is dialled until it is needed.

        A token goes to another machine only over TLS, unless `insecure` is set. A call waits
        `timeout` seconds for an answer, `connect_timeout` for a new session's server, and
        `reconnect_timeout` for an open session's server to come back.
        """
        self._endpoint = Endpoint(address, TLS() if tls is True else tls or None, token, insecure)
        self._timeouts = Timeouts(timeout, connect_timeout, reconnect_timeout)
        # An open session is kept alive by its link, and a closed one drops out by itself.
        self._sessions: weakref.WeakSet[SessionT] = weakref.WeakSet()
        self._sessions_lock = threading.Lock()

    @property
    def address(self) -> str:
        """The server, as HOST:PORT."""
        return self._endpoint.address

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
    ) -> SessionT:
        """Open a session for one camera, on a connection of its own.

        With `resume`, a session that already has this id is taken over, settings and all.
        `codec` makes it carry video packets. `rotation` turns frames clockwise, in degrees.
        With `keep_latest`, a server that falls behind skips to the newest frame. With
        `end_on_exit`, a target that leaves the picture ends, and is not searched for.
        """
        settings = messages.session_settings(
            tracker,
            parameters or {},
            codec,
            rotation,
            keep_latest,
            lost_timeout,
            end_on_exit,
            labels or {},
        )
        mode = pb.OPEN_MODE_CREATE_OR_RESUME if resume else pb.OPEN_MODE_CREATE
        return self._start(messages.open_message(session_id, mode, settings))

    def resume(self, session_id: str) -> SessionT:
        """Take over an existing session. Raises SessionNotFoundError if it has expired."""
        return self._start(messages.open_message(session_id, pb.OPEN_MODE_RESUME, None))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.address}>"

    @abstractmethod
    def _new_session(self, request: pb.Open) -> SessionT: ...

    def _start(self, request: pb.Open) -> SessionT:
        session = self._new_session(request)
        with self._sessions_lock:
            self._sessions.add(session)
        return session

    def _take_sessions(self) -> list[SessionT]:
        with self._sessions_lock:
            sessions, self._sessions = list(self._sessions), weakref.WeakSet()
        return sessions

    def _health(self) -> Calls[bool]:
        """Whether the server is ready to track. Raises UnavailableError if nothing answers."""
        # The standard health messages have the wire form of these, which saves a dependency.
        response = yield "/grpc.health.v1.Health/Check", b""
        return Int32Value.FromString(response).value == _SERVING

    def _list_trackers(self) -> Calls[list[catalog.TrackerInfo]]:
        """The server's trackers, with their parameters."""
        response = yield _call("ListTrackers", pb.ListTrackersRequest())
        return catalog.read_trackers(pb.ListTrackersResponse.FromString(response))

    def _list_sessions(self) -> Calls[list[catalog.SessionInfo]]:
        """The caller's sessions on every worker, ordered by id."""
        sessions: list[catalog.SessionInfo] = []
        request = pb.ListSessionsRequest()
        while True:
            page = pb.ListSessionsResponse.FromString((yield _call("ListSessions", request)))
            sessions.extend(map(catalog.read_session, page.sessions))
            if not page.next_page_token:
                return sessions
            request.page_token = page.next_page_token

    def _get_session(self, session_id: str) -> Calls[catalog.SessionInfo]:
        """One session, with its targets."""
        with messages.refusing(InvalidRequestError, "a session id is text"):
            request = pb.GetSessionRequest(session_id=session_id)
        response = yield _call("GetSession", request)
        return catalog.read_session(pb.GetSessionResponse.FromString(response).session)

    def _delete_session(self, session_id: str) -> Calls[None]:
        """Delete a session and its stored data, ending its stream if it has one."""
        with messages.refusing(InvalidRequestError, "a session id is text"):
            request = pb.DeleteSessionRequest(session_id=session_id)
        yield _call("DeleteSession", request)


def _call(method: str, request: Message) -> tuple[str, bytes]:
    return f"{SERVICE}/{method}", request.SerializeToString()
