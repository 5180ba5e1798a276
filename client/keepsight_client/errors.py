"""The SDK's exceptions, and the one place where the server's errors become them."""

import re
from typing import TYPE_CHECKING, NamedTuple

from grpc import StatusCode

from keepsight.v1 import tracking_pb2 as pb

if TYPE_CHECKING:
    from keepsight_client.results import Reply


class KeepsightError(Exception):
    """The base of every error that the SDK raises."""

    reason: str | None = None
    """The cause as the protocol names it, such as "CORRUPT_FRAME", when the server gave one."""
    target_id: str | None = None
    """The target of a refused command."""
    reply: "Reply | None" = None
    """When `track` raises for a frame that was answered, that answer."""


class InvalidRequestError(KeepsightError):
    """Something sent was refused. An open session and its targets are as they were."""


class InvalidFrameError(InvalidRequestError):
    """The frame is empty, damaged, too large, or of a kind that the session does not take."""


class InvalidBoxError(InvalidRequestError):
    """The box is not four finite numbers, has no area, or lies outside the picture."""


class UnknownTargetError(InvalidRequestError):
    """The session has no target of that id."""


class DuplicateTargetError(InvalidRequestError):
    """The session already has a target of that id."""


class FrameNotAvailableError(InvalidRequestError):
    """`at` or `at_time` names a frame that the server does not hold."""


class InvalidSettingsError(InvalidRequestError):
    """An address, credential, tracker or parameter cannot be used."""


class SessionError(KeepsightError):
    """The session cannot be opened, or cannot go on."""


class SessionNotFoundError(SessionError):
    """The session expired, was deleted or never existed."""


class SessionExistsError(SessionError):
    """A session of that id exists."""


class SessionSupersededError(SessionError):
    """Another client took the session over."""


class SessionClosedError(SessionError):
    """The session was used after it was closed."""


class CommandLostError(KeepsightError):
    """The server's store lost an accepted command, and it could not be sent again."""


class LimitError(KeepsightError):
    """The server has no room for another session or target, or no memory for a frame."""


class AuthenticationError(KeepsightError):
    """The server did not accept the token."""


class UnavailableError(KeepsightError):
    """The server could not be reached in time. An open session can be tried again."""


class DeadlineError(UnavailableError):
    """The server is connected but did not answer in time."""


class ServerError(KeepsightError):
    """A fault in the server."""


class SourceError(KeepsightError):
    """A file, folder or camera cannot be read."""


_Meaning = tuple[type[KeepsightError], str]

_BY_REASON: dict[str, _Meaning] = {
    "EMPTY_FRAME": (InvalidFrameError, ""),
    "CORRUPT_FRAME": (InvalidFrameError, ""),
    "FRAME_TOO_LARGE": (InvalidFrameError, "send smaller pictures"),
    "UNSUPPORTED_FORMAT": (InvalidFrameError, ""),
    "OUT_OF_ORDER": (InvalidRequestError, ""),
    "INVALID_BOX": (InvalidBoxError, "a box is (x, y, width, height) in pixels"),
    "UNKNOWN_TARGET": (UnknownTargetError, "add it first"),
    "DUPLICATE_TARGET": (DuplicateTargetError, "correct or remove it, or choose another id"),
    "TOO_MANY_TARGETS": (LimitError, "remove a target first"),
    "FRAME_NOT_AVAILABLE": (FrameNotAvailableError, "send a box from a newer frame"),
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
}
_BY_STATUS: dict[StatusCode, _Meaning] = {
    StatusCode.UNAUTHENTICATED: _BY_REASON["UNAUTHENTICATED"],
    StatusCode.RESOURCE_EXHAUSTED: (LimitError, ""),
    StatusCode.DEADLINE_EXCEEDED: (DeadlineError, "check the server's load, or raise the timeout"),
    StatusCode.UNIMPLEMENTED: (InvalidSettingsError, "check that the address is Keepsight's"),
}
_UNREACHABLE: _Meaning = (
    UnavailableError,
    "check that `keepsight serve` runs there, and that both sides agree about TLS",
)
_PREAMBLE = re.compile(r".*last error: (\w+: ipv[46]:\S+: )?(Failed to connect to remote host: )?")
_SERVER_FAULT: _Meaning = (ServerError, "see the server's log")


class Status(NamedTuple):
    """How a call ended."""

    code: StatusCode
    details: str = ""
    reason: str | None = None


def from_result(error: pb.Error, target_id: str | None = None) -> KeepsightError:
    """The exception for a refused frame or command."""
    known = error.reason in pb.ErrorReason.values()
    reason = pb.ErrorReason.Name(error.reason) if known else "UNSPECIFIED"
    exception = _from_reason(reason, error.message)
    exception.target_id = target_id
    return exception


def from_status(status: Status, address: str) -> KeepsightError:
    """The exception for a failed call. An UnavailableError is worth retrying."""
    if status.reason:
        return _from_reason(status.reason, status.details)
    # With no reason, it was the transport or a proxy that ended the call, under any of many codes.
    meaning = _BY_STATUS.get(status.code, _UNREACHABLE)
    cause = _PREAMBLE.sub("", status.details) or status.code.name
    return _build(meaning, f"no answer from {address} ({cause})")


def _from_reason(name: str, message: str) -> KeepsightError:
    reason = name.removeprefix("ERROR_REASON_")
    exception = _build(_BY_REASON.get(reason, _SERVER_FAULT), message)
    exception.reason = reason
    return exception


def _build(meaning: _Meaning, message: str) -> KeepsightError:
    kind, advice = meaning
    return kind(f"{message.rstrip('.')}; {advice}" if advice else message)
