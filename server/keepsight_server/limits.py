"""The limits that are part of the protocol, and not settings."""

from .errors import Reason, Refusal

MAX_MESSAGE_BYTES = 64 << 20
MAX_IN_FLIGHT = 64
MAX_NAME_BYTES = 256
MAX_LABELS = 32
MAX_PARAMETERS = 256
MAX_TARGETS = 1024  # the most that the setting `max_targets` allows
MAX_REDIRECTS = 8
MAX_PAGE_SIZE = 200
OPEN_TIMEOUT_SECONDS = 10


def check_name(what: str, text: str) -> None:
    if len(text.encode()) > MAX_NAME_BYTES:
        message = f"{what} is longer than {MAX_NAME_BYTES} bytes"
        raise Refusal(Reason.INVALID_REQUEST, message)
