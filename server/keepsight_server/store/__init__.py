"""Where sessions' leases, records and snapshots live."""

from pathlib import Path

import platformdirs

from ..settings import Settings
from .base import DELETED, Entry, Key, Store, StoreError, StoreFullError
from .client import StoreClient, StoreFull, StoreUnavailable
from .events import EventPage, EventWrite, Retention, StoredEvent
from .sqlite import SqliteStore

__all__ = [
    "DELETED",
    "Entry",
    "EventPage",
    "EventWrite",
    "Key",
    "Store",
    "StoreClient",
    "StoreError",
    "StoreFull",
    "StoreFullError",
    "StoreUnavailable",
    "StoredEvent",
    "open_store",
]


def open_store(settings: Settings) -> Store:
    retention = Retention(settings.event_retention, settings.max_events)
    if settings.store is None:
        return SqliteStore(platformdirs.user_state_path("keepsight") / "sessions.db", retention)
    url = settings.store.get_secret_value()
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest.startswith("/") and rest.strip("/"):
        path = Path(rest[1:]).expanduser()
        if not (path.is_absolute() or path.parent.is_dir()):
            raise StoreError(f"there is no folder ./{path.parent}; for /{path}, write four slashes")
        return SqliteStore(path, retention)
    if scheme in ("redis", "rediss"):
        from .redis import RedisStore  # slow to import, and most servers never need it

        return RedisStore(url, settings.redis_rewrite_interval, retention)
    raise StoreError("the URL must be sqlite:///PATH or redis://HOST:PORT")
