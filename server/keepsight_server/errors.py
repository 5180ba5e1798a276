"""Why the server does not start, and why it refuses a request."""

from enum import StrEnum, auto
from typing import NamedTuple

# gRPC drops a status whose text is over a few kB, and messages quote what the client sent.
_MAX_MESSAGE_LENGTH = 700


class Reason(StrEnum):
    """The cause of a refusal. ErrorReason, in the .proto file, describes each one."""

    EMPTY_FRAME = auto()
    CORRUPT_FRAME = auto()
    FRAME_TOO_LARGE = auto()
    UNSUPPORTED_FORMAT = auto()
    OUT_OF_ORDER = auto()
    INVALID_BOX = auto()
    UNKNOWN_TARGET = auto()
    DUPLICATE_TARGET = auto()
    TOO_MANY_TARGETS = auto()
    FRAME_NOT_AVAILABLE = auto()
    INVALID_REQUEST = auto()
    UNKNOWN_TRACKER = auto()
    INVALID_PARAMETER = auto()
    SESSION_NOT_FOUND = auto()
    SESSION_EXISTS = auto()
    SESSION_SUPERSEDED = auto()
    TOO_MANY_SESSIONS = auto()
    UNAUTHENTICATED = auto()
    STORE_UNAVAILABLE = auto()
    DRAINING = auto()
    OPEN_TIMEOUT = auto()
    INTERNAL = auto()
    OUT_OF_MEMORY = auto()
    INVALID_DETECTION = auto()
    READ_ONLY = auto()
    SESSION_DETACHED = auto()
    SESSION_UNREACHABLE = auto()
    TOO_MANY_WATCHERS = auto()
    CURSOR_EXPIRED = auto()


class DrainReason(StrEnum):
    SHUTDOWN = auto()
    REBALANCE = auto()
    NOT_READING = auto()


class Failure(NamedTuple):
    """A refusal as a value, to keep in a result. An exception would keep its call stack alive."""

    reason: Reason
    message: str


class StartupError(Exception):
    """The server cannot start. The message is one line that says what to change."""


class Refusal(Exception):
    """A request cannot be met. The message goes to the client."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message[:_MAX_MESSAGE_LENGTH])
        self.reason = reason

    @property
    def failure(self) -> Failure:
        return Failure(self.reason, str(self))


class Redirect(Refusal):
    """The client should dial again."""

    def __init__(self, why: DrainReason, message: str) -> None:
        super().__init__(Reason.DRAINING, f"{message}; dial again")
        self.why = why


def shutting_down() -> Redirect:
    return Redirect(DrainReason.SHUTDOWN, "the worker is stopping")


def session_not_found(session_id: str) -> Refusal:
    message = f"there is no session {session_id!r}: it expired, was deleted or never existed"
    return Refusal(Reason.SESSION_NOT_FOUND, message)


def session_superseded(session_id: str) -> Refusal:
    message = f"another client has taken over session {session_id!r}"
    return Refusal(Reason.SESSION_SUPERSEDED, message)


def too_many_watchers(session_id: str, limit: int) -> Refusal:
    message = f"session {session_id!r} has its limit of {limit} watchers"
    return Refusal(Reason.TOO_MANY_WATCHERS, message)


def unknown_target(target_id: str) -> Refusal:
    message = f"there is no target {target_id!r}: it ended, was removed or was never added"
    return Refusal(Reason.UNKNOWN_TARGET, message)


def frame_not_available(cause: str) -> Refusal:
    return Refusal(Reason.FRAME_NOT_AVAILABLE, cause)


def internal_fault() -> Refusal:
    return Refusal(Reason.INTERNAL, "the server failed; its log has the details")
