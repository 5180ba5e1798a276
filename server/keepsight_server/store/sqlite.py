"""The store of one machine: a SQLite file that its workers share."""

import time
from pathlib import Path

from .base import DELETED, Entry, Key, Store
from .events import EventPage, EventWrite, Retention
from .sqlite_database import Database
from .sqlite_events import EVENTS_SCHEMA, SqliteEvents

# Snapshots have a table of their own, or every write of a record would rewrite one too.
_SCHEMA = """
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
_LIVE = f"lease != '{DELETED}' AND principal = ?"


class SqliteStore(Store):
    def __init__(self, path: Path, retention: Retention) -> None:
        self._db = Database(path, _SCHEMA + EVENTS_SCHEMA)
        self._events = SqliteEvents(self._db, retention)

    def prepare(self) -> None:
        self._db.note_deletion()  # a server may have been killed before it could scrub
        self.purge()

    def peek(self, key: Key) -> Entry | None:
        found = self._select(_KEY, *key)
        return found[0][1] if found else None

    def write(
        self,
        key: Key,
        expected: str,
        entry: Entry,
        snapshot: bytes | None,
        ttl: float,
        events: EventWrite | None = None,
    ) -> bool:
        def write() -> bool:
            is_new = events is not None and expected == DELETED and self.read(key) is None
            if is_new:
                self._events.close_expired(key)
            written = self._write(key, expected, entry, snapshot, ttl)
            if written and events:
                self._events.write(key, events)
            return written

        added = [*([] if snapshot is None else [snapshot]), *(events.new if events else ())]
        growth = len(entry.record) + sum(map(len, added)) if added else None
        return self._db.transact(write, growth)

    def take(self, key: Key, expected: str, lease: str, ttl: float) -> tuple[bytes, bytes] | None:
        def replace_lease() -> tuple[bytes, bytes] | None:
            entry = self.read(key)
            if not entry or not self._write(
                key, expected, Entry(lease, True, entry.record), None, ttl
            ):
                return None
            rows = self._db.query(f"SELECT snapshot FROM snapshots WHERE {_KEY}", *key)
            return entry.record, rows[0][0] if rows else b""

        return self._db.transact(replace_lease)

    def _erase(
        self, key: Key, expected: str, marker: Entry, ttl: float, events: EventWrite | None
    ) -> bool:
        def erase() -> bool:
            written = self._write(key, expected, marker, b"", ttl)
            if written and events:
                self._events.write_last(key, events)
            return written

        erased = self._db.transact(erase)
        self._db.note_deletion()
        return erased

    def count_detached(self, principal: str) -> int:
        query = f"SELECT count(*) FROM sessions WHERE {_LIVE} AND NOT held AND expires > ?"
        return int(self._db.query(query, principal, time.time())[0][0])

    def page(self, principal: str, after: str, count: int) -> list[tuple[str, Entry]]:
        return self._select(f"{_LIVE} AND id > ? ORDER BY id LIMIT ?", principal, after, count)

    def read_events(self, principal: str, session_id: str, after: int, count: int) -> EventPage:
        return self._events.read(principal, session_id, after, count)

    def position_before(self, principal: str, session_id: str, count: int) -> int:
        return self._events.position_before(principal, session_id, count)

    def forget_events(self, key: Key, last: bytes) -> None:
        def forget() -> None:
            if self.read(key) is None:
                self._events.forget(key, last)

        self._db.transact(forget)

    def sweep_events(self, stalled: bytes) -> int:
        return self._db.transact(lambda: self._events.sweep(stalled))

    def purge(self) -> None:
        expired = "DELETE FROM sessions WHERE expires <= ?"
        if self._db.transact(lambda: self._db.change(expired, time.time())):
            self._db.note_deletion()
        self._db.maintain()

    def close(self) -> None:
        self._db.close()

    def _select(self, condition: str, *values: object) -> list[tuple[str, Entry]]:
        query = f"SELECT id, lease, held, record FROM sessions WHERE expires > ? AND {condition}"
        rows = self._db.query(query, time.time(), *values)
        return [(name, Entry(lease, bool(held), record)) for name, lease, held, record in rows]

    def _write(
        self, key: Key, expected: str, entry: Entry, snapshot: bytes | None, ttl: float
    ) -> bool:
        now = time.time()
        written = self._db.change(
            "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (principal, id) DO UPDATE "
            "SET lease = excluded.lease, held = excluded.held, record = excluded.record, "
            "expires = excluded.expires WHERE lease = ? OR expires <= ?",
            *(*key, *entry, now + ttl, expected, now),
        )
        if written and snapshot is not None:
            self._db.change("REPLACE INTO snapshots VALUES (?, ?, ?)", *key, snapshot)
        return bool(written)
