"""Turns the server's errors and gRPC's statuses into the SDK's exceptions."""

import re
from typing import Any, NamedTuple

from grpc import StatusCode

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.errors import (
    AuthenticationError,
    CursorExpiredError,
    DeadlineError,
    DuplicateTargetError,
    FrameNotAvailableError,
    InvalidBoxError,
    InvalidDetectionError,
    InvalidFrameError,
    InvalidRequestError,
    InvalidSettingsError,
    KeepsightError,
    LimitError,
    ReadOnlyError,
    ServerError,
    SessionDetachedError,
    SessionExistsError,
    SessionNotFoundError,
    SessionSupersededError,
    UnavailableError,
    UnknownTargetError,
)

# The exception to raise, and the advice to add to the server's message.
_ErrorAndAdvice = tuple[type[KeepsightError], str]

_BY_REASON: dict[str, _ErrorAndAdvice] = {
    "EMPTY_FRAME": (InvalidFrameError, ""),
    "CORRUPT_FRAME": (InvalidFrameError, ""),
    "FRAME_TOO_LARGE": (InvalidFrameError, "send smaller pictures"),
    "UNSUPPORTED_FORMAT": (InvalidFrameError, ""),
    "OUT_OF_ORDER": (InvalidRequestError, ""),
    "INVALID_BOX": (InvalidBoxError, "a box is (x, y, width, height) in pixels"),
    "INVALID_DETECTION": (InvalidDetectionError, ""),
    "UNKNOWN_TARGET": (UnknownTargetError, "add it first"),
    "DUPLICATE_TARGET": (DuplicateTargetError, "correct or remove it, or choose another id"),
    "TOO_MANY_TARGETS": (LimitError, "remove a target first"),
    "FRAME_NOT_AVAILABLE": (FrameNotAvailableError, "use a newer frame"),
    "INVALID_REQUEST": (InvalidRequestError, ""),
    "UNKNOWN_TRACKER": (InvalidSettingsError, ""),
    "INVALID_PARAMETER": (InvalidSettingsError, ""),
    "SESSION_NOT_FOUND": (SessionNotFoundError, ""),
    "SESSION_EXISTS": (SessionExistsError, "resume or delete it, or choose another id"),
    "SESSION_SUPERSEDED": (SessionSupersededError, "use one client for each session id"),
    "TOO_MANY_SESSIONS": (LimitError, "close a session, or add capacity"),
    "OUT_OF_MEMORY": (LimitError, "send smaller pictures, or add capacity"),
    "UNAUTHENTICATED": (AuthenticationError, "give a token that the server lists"),
    "STORE_UNAVAILABLE": (UnavailableError, "try again shortly"),
    "DRAINING": (UnavailableError, "try again shortly"),
    "OPEN_TIMEOUT": (UnavailableError, "check the network"),
    "READ_ONLY": (ReadOnlyError, "use a token that is not read-only"),
    "SESSION_DETACHED": (SessionDetachedError, "resume it, or wait until its sender does"),
    "SESSION_UNREACHABLE": (UnavailableError, "try again shortly"),
    "TOO_MANY_WATCHERS": (LimitError, "close one"),
    "CURSOR_EXPIRED": (CursorExpiredError, "start again without a cursor"),
}
_BY_STATUS: dict[StatusCode, _ErrorAndAdvice] = {
    StatusCode.UNAUTHENTICATED: _BY_REASON["UNAUTHENTICATED"],
    StatusCode.RESOURCE_EXHAUSTED: (LimitError, ""),
    StatusCode.DEADLINE_EXCEEDED: (DeadlineError, "check the server's load, or raise the timeout"),
    StatusCode.UNIMPLEMENTED: (
        InvalidSettingsError,
        "check that the address is Keepsight's, and that the server is no older than this SDK",
    ),
}
_UNREACHABLE: _ErrorAndAdvice = (
    UnavailableError,
    "check that `keepsight serve` runs there, and that both sides agree about TLS",
)
# What gRPC puts before the cause of a failure to connect.
_GRPC_PREFIX = re.compile(
    r".*last error: (\w+: ipv[46]:\S+: )?(Failed to connect to remote host: )?"
)
_SERVER_FAULT: _ErrorAndAdvice = (ServerError, "see the server's log")


class CallStatus(NamedTuple):
    """How a call ended."""

    code: StatusCode
    details: str = ""
    reason: str | None = None


def error_from_result(error: pb.Error, target_id: str | None = None) -> KeepsightError:
    """The exception for a refused frame or command."""
    known = error.reason in pb.ErrorReason.values()
    reason = pb.ErrorReason.Name(error.reason) if known else "UNSPECIFIED"
    exception = _from_reason(reason, error.message)
    exception.target_id = target_id or None
    return exception


def read_status(error: Any) -> CallStatus:
    """How a call failed, from the RpcError of either `grpc` or `grpc.aio`."""
    trailers = dict(tuple(error.trailing_metadata() or ()))
    return CallStatus(error.code(), error.details() or "", trailers.get("keepsight-reason"))


def error_from_call(error: Any, address: str) -> KeepsightError:
    return error_from_status(read_status(error), address)


def error_from_status(status: CallStatus, address: str) -> KeepsightError:
    """The exception for a failed call. An UnavailableError is worth retrying."""
    if status.reason:
        return _from_reason(status.reason, status.details)
    # With no reason, it was the transport or a proxy that ended the call, under any of many codes.
    error_and_advice = _BY_STATUS.get(status.code, _UNREACHABLE)
    cause = _GRPC_PREFIX.sub("", status.details) or status.code.name
    return _build(error_and_advice, f"no answer from {address} ({cause})")


def _from_reason(name: str, message: str) -> KeepsightError:
    reason = name.removeprefix("ERROR_REASON_")
    exception = _build(_BY_REASON.get(reason, _SERVER_FAULT), message)
    exception.reason = reason
    return exception


def _build(error_and_advice: _ErrorAndAdvice, message: str) -> KeepsightError:
    kind, advice = error_and_advice
    return kind(f"{message.rstrip('.')}; {advice}" if advice else message)
