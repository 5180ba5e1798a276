"""Where sessions' leases, records and snapshots live."""

from pathlib import Path

import platformdirs

from ..settings import Settings
from .base import DELETED, Entry, Key, Store, StoreError, StoreFullError
from .client import StoreClient, StoreFull, StoreUnavailable
from .sqlite import SqliteStore

__all__ = [
    "DELETED",
    "Entry",
    "Key",
    "Store",
    "StoreClient",
    "StoreError",
    "StoreFull",
    "StoreFullError",
    "StoreUnavailable",
    "open_store",
]


def open_store(settings: Settings) -> Store:
    if settings.store is None:
        return SqliteStore(platformdirs.user_state_path("keepsight") / "sessions.db")
    url = settings.store.get_secret_value()
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest.startswith("/") and rest.strip("/"):
        path = Path(rest[1:]).expanduser()
        if not (path.is_absolute() or path.parent.is_dir()):
            raise StoreError(f"there is no folder ./{path.parent}; for /{path}, write four slashes")
        return SqliteStore(path)
    if scheme in ("redis", "rediss"):
        from .redis import RedisStore  # slow to import, and most servers never need it

        return RedisStore(url, settings.redis_rewrite_interval)
    raise StoreError("the URL must be sqlite:///PATH or redis://HOST:PORT")
