"""The store of one machine: a SQLite file that its workers share."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .base import DELETED, Entry, Key, Store, StoreError

IN_MEMORY = Path(":memory:")

# Snapshots have a table of their own, or every write of a record would rewrite one too.
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 16777216;
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS sessions (
    principal TEXT, id TEXT, lease TEXT NOT NULL, held INTEGER NOT NULL, record BLOB NOT NULL,
    expires REAL NOT NULL, PRIMARY KEY (principal, id)
);
CREATE TABLE IF NOT EXISTS snapshots (
    principal TEXT, id TEXT, snapshot BLOB NOT NULL, PRIMARY KEY (principal, id),
    FOREIGN KEY (principal, id) REFERENCES sessions ON DELETE CASCADE
);
"""
_KEY = "principal = ? AND id = ?"
_LIVE = f"SELECT id, lease, held, record FROM sessions WHERE lease != '{DELETED}' AND expires > ?"


class SqliteStore(Store):
    def __init__(self, path: Path) -> None:
        try:
            if path != IN_MEMORY:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not path.exists():  # closing a file drops the process's SQLite locks on it
                    path.touch(mode=0o600)  # SQLite gives its journals the same mode
            self._db = sqlite3.connect(
                path, timeout=2, isolation_level=None, check_same_thread=False
            )
            self._db.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"{path}: {error}") from error

    def read(self, key: Key) -> Entry | None:
        found = self._select(f"AND {_KEY}", *key)
        return found[0][1] if found else None

    def write(
        self, key: Key, expected: str, entry: Entry, snapshot: bytes | None, ttl: float
    ) -> bool:
        with self._transaction():
            return self._write(key, expected, entry, snapshot, ttl)

    def take(self, key: Key, expected: str, lease: str, ttl: float) -> tuple[bytes, bytes] | None:
        with self._transaction():
            entry = self.read(key)
            if not entry or not self._write(
                key, expected, Entry(lease, True, entry.record), None, ttl
            ):
                return None
            row = self._db.execute(f"SELECT snapshot FROM snapshots WHERE {_KEY}", key).fetchone()
            return entry.record, row[0] if row else b""

    def page(self, principal: str, after: str, count: int) -> list[tuple[str, Entry]]:
        return self._select(
            "AND principal = ? AND id > ? ORDER BY id LIMIT ?", principal, after, count
        )

    def purge(self) -> None:
        with self._transaction():
            self._db.execute("DELETE FROM sessions WHERE expires <= ?", (time.time(),))

    def close(self) -> None:
        self._db.close()

    def _select(self, condition: str, *values: object) -> list[tuple[str, Entry]]:
        with _as_store_error():
            rows = self._db.execute(f"{_LIVE} {condition}", (time.time(), *values)).fetchall()
        return [(name, Entry(lease, bool(held), record)) for name, lease, held, record in rows]

    def _write(
        self, key: Key, expected: str, entry: Entry, snapshot: bytes | None, ttl: float
    ) -> bool:
        now = time.time()
        written = self._db.execute(
            "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (principal, id) DO UPDATE "
            "SET lease = excluded.lease, held = excluded.held, record = excluded.record, "
            "expires = excluded.expires WHERE lease = ? OR expires <= ?",
            (*key, *entry, now + ttl, expected, now),
        ).rowcount
        if written and snapshot is not None:
            self._db.execute("REPLACE INTO snapshots VALUES (?, ?, ?)", (*key, snapshot))
        return bool(written)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with _as_store_error(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield


@contextmanager
def _as_store_error() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StoreError(str(error)) from error
