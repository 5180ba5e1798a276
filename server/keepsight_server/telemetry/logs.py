"""One line per event, as text or JSON. What a client sent appears only as quoted values."""

import json
import logging
from datetime import UTC, datetime

from ..settings import Settings

_logger = logging.getLogger("keepsight")
_logger.addHandler(logging.NullHandler())


def log(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    _logger.log(level, event, extra={"fields": fields}, exc_info=level >= logging.ERROR)


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=settings.log_format == "json"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(settings.log_level.upper())


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        head = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        fields = {"pid": record.process, **getattr(record, "fields", {})}
        if record.exc_info and record.exc_info[0]:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(head | fields)
        return " ".join([*head.values(), *(f"{key}={value!r}" for key, value in fields.items())])
