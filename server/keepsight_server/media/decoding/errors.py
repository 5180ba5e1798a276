"""The one error that decoding raises."""

from enum import Enum, auto


class DecodeReason(Enum):
    EMPTY = auto()
    CORRUPT = auto()
    TOO_LARGE = auto()
    UNSUPPORTED = auto()


class DecodeError(Exception):
    """A frame cannot be used. The message names the cause and is safe to send to the client."""

    def __init__(self, reason: DecodeReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
