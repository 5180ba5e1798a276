"""The operations that are made of unary calls, written once for both clients.

Each is a generator. It yields a method's path and a serialised request, is sent the serialised
response or is thrown the error, and returns the operation's result. Before it tries again, it
yields the seconds to wait, and then gets a new connection. A transport's `run_calls` does the I/O.
"""

import os
from collections.abc import Generator, Mapping

from google.protobuf.message import Message

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.catalog import CallerInfo, SessionInfo, TrackerInfo
from keepsight_client.common.backoff import Retries
from keepsight_client.errors import InvalidRequestError, KeepsightError, UnavailableError
from keepsight_client.results import Picture, Receipt
from keepsight_client.wire.requests import reraise_as
from keepsight_client.wire.responses import read_picture, read_receipt, read_session, read_trackers

type UnaryCalls[T] = Generator[tuple[str, bytes] | float, bytes, T]

SERVICE = "/keepsight.v1.TrackingService"
TRACK_METHOD = f"{SERVICE}/Track"
_REQUEST_ID_BYTES = 12


def advance[T](calls: UnaryCalls[T], answer: bytes | KeepsightError) -> tuple[str, bytes] | float:
    """Gives an operation the outcome of its call. Raises StopIteration with its result."""
    return calls.throw(answer) if isinstance(answer, KeepsightError) else calls.send(answer)


def check_health() -> UnaryCalls[bool]:
    # Imported on first use, because building its messages would slow every program's start.
    from keepsight_client.wire import health

    response = yield health.CHECK_METHOD, health.HealthCheckRequest().SerializeToString()
    return bool(health.HealthCheckResponse.FromString(response).status == health.SERVING)


def list_trackers() -> UnaryCalls[list[TrackerInfo]]:
    response = yield _call("ListTrackers", pb.ListTrackersRequest())
    return read_trackers(pb.ListTrackersResponse.FromString(response))


def get_caller() -> UnaryCalls[CallerInfo]:
    response = pb.GetCallerResponse.FromString((yield _call("GetCaller", pb.GetCallerRequest())))
    return CallerInfo(response.principal, response.read_only)


def list_sessions(
    labels: Mapping[str, str] | None, stalled: bool | None
) -> UnaryCalls[list[SessionInfo]]:
    sessions: list[SessionInfo] = []
    request = pb.ListSessionsRequest()
    while True:
        page = pb.ListSessionsResponse.FromString((yield _call("ListSessions", request)))
        sessions.extend(map(read_session, page.sessions))
        if not page.next_page_token:
            break
        request.page_token = page.next_page_token
    wanted = (labels or {}).items()
    return [x for x in sessions if wanted <= x.labels.items() and stalled in (None, x.stalled)]


def get_session(session_id: str) -> UnaryCalls[SessionInfo]:
    with reraise_as(InvalidRequestError, "a session id is text"):
        request = pb.GetSessionRequest(session_id=session_id)
    response = yield _call("GetSession", request)
    return read_session(pb.GetSessionResponse.FromString(response).session)


def delete_session(session_id: str) -> UnaryCalls[None]:
    with reraise_as(InvalidRequestError, "a session id is text"):
        request = pb.DeleteSessionRequest(session_id=session_id)
    yield _call("DeleteSession", request)


def control(session_id: str, command: pb.Command, retry_seconds: float) -> UnaryCalls[Receipt]:
    request_id = os.urandom(_REQUEST_ID_BYTES).hex()
    with reraise_as(InvalidRequestError, "a session id is text"):
        request = pb.ControlRequest(session_id=session_id, request_id=request_id, command=command)
    response = yield from _retried(_call("Control", request), retry_seconds)
    return read_receipt(pb.ControlResponse.FromString(response).result)


def get_picture(request: pb.GetPictureRequest, retry_seconds: float) -> UnaryCalls[Picture]:
    response = yield from _retried(_call("GetPicture", request), retry_seconds)
    return read_picture(pb.GetPictureResponse.FromString(response).picture)


def _retried(call: tuple[str, bytes], seconds: float) -> UnaryCalls[bytes]:
    retries = Retries(seconds)
    while True:
        try:
            return (yield call)
        except UnavailableError as error:
            delay = retries.delay_after(error)
        yield delay


def _call(method: str, request: Message) -> tuple[str, bytes]:
    return f"{SERVICE}/{method}", request.SerializeToString()
