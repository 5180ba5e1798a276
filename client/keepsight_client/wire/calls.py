"""The operations that are made of unary calls, written once for both clients.

Each is a generator. It yields a method's path and a serialised request, is sent the serialised
response, and returns the operation's result. A transport's `run_calls` does the I/O.
"""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

from google.protobuf.message import Message

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.catalog import SessionInfo, TrackerInfo
from keepsight_client.errors import InvalidRequestError
from keepsight_client.wire.requests import reraise_as
from keepsight_client.wire.responses import read_session, read_trackers

T = TypeVar("T")
UnaryCalls: TypeAlias = Generator[tuple[str, bytes], bytes, T]

_SERVICE = "/keepsight.v1.TrackingService"
TRACK_METHOD = f"{_SERVICE}/Track"


def check_health() -> UnaryCalls[bool]:
    # Imported on first use, because building its messages would slow every program's start.
    from keepsight_client.wire import health

    response = yield health.CHECK_METHOD, health.HealthCheckRequest().SerializeToString()
    return bool(health.HealthCheckResponse.FromString(response).status == health.SERVING)


def list_trackers() -> UnaryCalls[list[TrackerInfo]]:
    response = yield _call("ListTrackers", pb.ListTrackersRequest())
    return read_trackers(pb.ListTrackersResponse.FromString(response))


def list_sessions() -> UnaryCalls[list[SessionInfo]]:
    sessions: list[SessionInfo] = []
    request = pb.ListSessionsRequest()
    while True:
        page = pb.ListSessionsResponse.FromString((yield _call("ListSessions", request)))
        sessions.extend(map(read_session, page.sessions))
        if not page.next_page_token:
            return sessions
        request.page_token = page.next_page_token


def get_session(session_id: str) -> UnaryCalls[SessionInfo]:
    with reraise_as(InvalidRequestError, "a session id is text"):
        request = pb.GetSessionRequest(session_id=session_id)
    response = yield _call("GetSession", request)
    return read_session(pb.GetSessionResponse.FromString(response).session)


def delete_session(session_id: str) -> UnaryCalls[None]:
    with reraise_as(InvalidRequestError, "a session id is text"):
        request = pb.DeleteSessionRequest(session_id=session_id)
    yield _call("DeleteSession", request)


def _call(method: str, request: Message) -> tuple[str, bytes]:
    return f"{_SERVICE}/{method}", request.SerializeToString()
