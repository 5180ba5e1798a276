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
MAX_REQUEST_ID_BYTES = 64
MAX_CONTROL_BYTES = 1 << 20
MAX_PREVIEW_RATE = 30
MAX_STREAMS_PER_WORKER = 1024  # one principal's Watch and StreamEvents calls
OPEN_TIMEOUT_SECONDS = 10


def check_name(what: str, text: str, max_bytes: int = MAX_NAME_BYTES) -> None:
    if len(text.encode()) > max_bytes:
        raise Refusal(Reason.INVALID_REQUEST, f"{what} is longer than {max_bytes} bytes")
