"""Why the server does not start, and why it refuses a request."""

import grpc

from keepsight.v1 import tracking_pb2 as pb

# gRPC drops a status whose text is over a few kB, and messages quote what the client sent.
_MAX_MESSAGE_LENGTH = 700

_STATUSES = {
    pb.ERROR_REASON_OUT_OF_ORDER: grpc.StatusCode.FAILED_PRECONDITION,
    pb.ERROR_REASON_UNKNOWN_TARGET: grpc.StatusCode.NOT_FOUND,
    pb.ERROR_REASON_DUPLICATE_TARGET: grpc.StatusCode.ALREADY_EXISTS,
    pb.ERROR_REASON_TOO_MANY_TARGETS: grpc.StatusCode.RESOURCE_EXHAUSTED,
    pb.ERROR_REASON_FRAME_NOT_AVAILABLE: grpc.StatusCode.OUT_OF_RANGE,
    pb.ERROR_REASON_SESSION_NOT_FOUND: grpc.StatusCode.NOT_FOUND,
    pb.ERROR_REASON_SESSION_EXISTS: grpc.StatusCode.ALREADY_EXISTS,
    pb.ERROR_REASON_SESSION_SUPERSEDED: grpc.StatusCode.ABORTED,
    pb.ERROR_REASON_TOO_MANY_SESSIONS: grpc.StatusCode.RESOURCE_EXHAUSTED,
    pb.ERROR_REASON_OUT_OF_MEMORY: grpc.StatusCode.RESOURCE_EXHAUSTED,
    pb.ERROR_REASON_UNAUTHENTICATED: grpc.StatusCode.UNAUTHENTICATED,
    pb.ERROR_REASON_STORE_UNAVAILABLE: grpc.StatusCode.UNAVAILABLE,
    pb.ERROR_REASON_DRAINING: grpc.StatusCode.UNAVAILABLE,
    pb.ERROR_REASON_OPEN_TIMEOUT: grpc.StatusCode.DEADLINE_EXCEEDED,
    pb.ERROR_REASON_INTERNAL: grpc.StatusCode.INTERNAL,
}


class StartupError(Exception):
    """The server cannot start. The message is one line that says what to change."""


class Refusal(Exception):
    """A request cannot be met. The message goes to the client."""

    def __init__(self, reason: "pb.ErrorReason.ValueType", message: str) -> None:
        super().__init__(message[:_MAX_MESSAGE_LENGTH])
        self.reason = reason
        self.status = _STATUSES.get(reason, grpc.StatusCode.INVALID_ARGUMENT)

    def to_message(self) -> pb.Error:
        return pb.Error(reason=self.reason, message=str(self), status_code=self.status.value[0])


class Redirect(Refusal):
    """The client should dial again."""

    def __init__(self, why: "pb.DrainReason.ValueType", message: str) -> None:
        super().__init__(pb.ERROR_REASON_DRAINING, f"{message}; dial again")
        self.why = why


def shutting_down() -> Redirect:
    return Redirect(pb.DRAIN_REASON_SHUTDOWN, "the worker is stopping")


def session_not_found(session_id: str) -> Refusal:
    message = f"there is no session {session_id!r}: it expired, was deleted or never existed"
    return Refusal(pb.ERROR_REASON_SESSION_NOT_FOUND, message)


def session_superseded(session_id: str) -> Refusal:
    message = f"another client has taken over session {session_id!r}"
    return Refusal(pb.ERROR_REASON_SESSION_SUPERSEDED, message)


def internal_fault() -> Refusal:
    return Refusal(pb.ERROR_REASON_INTERNAL, "the server failed; its log has the details")
