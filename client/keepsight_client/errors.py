"""The SDK's exceptions."""

from typing import Any


class KeepsightError(Exception):
    """The base of every error that the SDK raises."""

    reason: str | None = None
    """The cause as the protocol names it, such as "CORRUPT_FRAME", when the server gave one."""
    target_id: str | None = None
    """The target of a refused command."""
    reply: Any = None
    """When `track` raises for a frame that was answered, that frame's `Reply`. Otherwise None."""


class InvalidRequestError(KeepsightError):
    """Something sent was refused. An open session and its targets are as they were."""


class InvalidFrameError(InvalidRequestError):
    """The frame is empty, damaged, too large, or of a kind that the session does not take."""


class InvalidBoxError(InvalidRequestError):
    """The box is not four finite numbers, has no area, or lies outside the picture."""


class InvalidDetectionError(InvalidRequestError):
    """A detection's box, score or label cannot be used, or there are too many. None was used."""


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


class SessionDetachedError(SessionError):
    """No client is feeding the session, so it takes no command and has no picture."""


class SessionClosedError(SessionError):
    """The session was used after it was closed."""


class CommandLostError(KeepsightError):
    """The server's store lost an accepted command, and it could not be sent again."""


class LimitError(KeepsightError):
    """The server has no room for another session, target or watcher, or no memory for a frame."""


class AuthenticationError(KeepsightError):
    """The server did not accept the token."""


class ReadOnlyError(AuthenticationError):
    """The token may only look."""


class CursorExpiredError(KeepsightError):
    """Events after the cursor are no longer kept, so some have been missed."""


class UnavailableError(KeepsightError):
    """The server could not be reached in time. An open session can be tried again."""


class DeadlineError(UnavailableError):
    """The server is connected but did not answer in time."""


class ServerError(KeepsightError):
    """A fault in the server."""


class SourceError(KeepsightError):
    """A file, folder or camera cannot be read."""
