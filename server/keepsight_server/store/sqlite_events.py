"""The event logs in SQLite. Whatever writes runs inside the caller's transaction."""

import time
from collections.abc import Sequence

from .base import DELETED, Key
from .events import EventPage, EventWrite, Retention, StoredEvent
from .sqlite_database import Database

# A file of release 0.1.0 gets these tables as it is opened. Its own tables stay as they are.
EVENTS_SCHEMA = """
CREATE TABLE IF NOT EXISTS event_logs (
    principal TEXT PRIMARY KEY, dropped INTEGER NOT NULL, last INTEGER NOT NULL,
    count INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS events (
    principal TEXT, position INTEGER, id TEXT NOT NULL, body BLOB NOT NULL,
    PRIMARY KEY (principal, position)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS events_by_session ON events (principal, id, position);
CREATE TABLE IF NOT EXISTS deleted_events (
    principal TEXT, position INTEGER, PRIMARY KEY (principal, position)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS event_writers (
    principal TEXT, id TEXT, writer TEXT NOT NULL, written INTEGER NOT NULL,
    stalls_at REAL NOT NULL, stalled INTEGER NOT NULL, PRIMARY KEY (principal, id)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS expiry_events (
    principal TEXT, id TEXT, number INTEGER, body BLOB NOT NULL, PRIMARY KEY (principal, id, number)
) WITHOUT ROWID;
"""
_KEY = "principal = ? AND id = ?"
_EXPIRED = f"""
SELECT principal, id FROM event_writers AS w WHERE NOT EXISTS (
    SELECT 1 FROM sessions AS s
    WHERE s.principal = w.principal AND s.id = w.id AND lease != '{DELETED}' AND expires > ?
)"""
_LOGS_WITH_OLD_EVENTS = """
SELECT principal FROM event_logs AS l
WHERE EXISTS (SELECT 1 FROM events WHERE principal = l.principal AND position < ?)
"""
_IS_WHOLE_AFTER = """
SELECT ?2 = coalesce((SELECT dropped FROM event_logs WHERE principal = ?1), 0)
    OR EXISTS (SELECT 1 FROM events WHERE principal = ?1 AND position = ?2)
    OR EXISTS (SELECT 1 FROM deleted_events WHERE principal = ?1 AND position = ?2)
"""
_CAP_DELETED = """
DELETE FROM deleted_events WHERE principal = ?1 AND position <= (
    SELECT position FROM deleted_events WHERE principal = ?1 ORDER BY 1 DESC LIMIT 1 OFFSET ?2
)"""


class SqliteEvents:
    def __init__(self, db: Database, retention: Retention) -> None:
        self._db = db
        self._retention = retention

    def write(self, key: Key, events: EventWrite) -> None:
        written, stalled = self._progress(key, events.writer)
        came_back = stalled and events.stalls_in_seconds > 0
        self._append(key, [events.came_back] * came_back + _unwritten(events, written))
        self._db.change(
            "REPLACE INTO event_writers VALUES (?, ?, ?, ?, ?, ?)",
            *(*key, events.writer, max(written, events.first_number + len(events.new))),
            *(time.time() + events.stalls_in_seconds, stalled and not came_back),
        )
        if events.on_expiry:
            self._db.change(f"DELETE FROM expiry_events WHERE {_KEY}", *key)
            for row in enumerate(events.on_expiry):
                self._db.change("INSERT INTO expiry_events VALUES (?, ?, ?, ?)", *key, *row)

    def write_last(self, key: Key, events: EventWrite) -> None:
        if events.forget_earlier:
            self._delete_events(key)
        written, _ = self._progress(key, events.writer)
        self._append(key, _unwritten(events, written))
        for table in ("event_writers", "expiry_events"):
            self._db.change(f"DELETE FROM {table} WHERE {_KEY}", *key)

    def close_expired(self, key: Key) -> None:
        query = f"SELECT body FROM expiry_events WHERE {_KEY} ORDER BY number"
        self.write_last(key, EventWrite([body for (body,) in self._db.query(query, *key)]))

    def forget(self, key: Key, last: bytes) -> None:
        if self._db.query(f"SELECT 1 FROM events WHERE {_KEY} AND body != ? LIMIT 1", *key, last):
            self.write_last(key, EventWrite([last], forget_earlier=True))

    def sweep(self, stalled: bytes) -> int:
        now = time.time()
        for key in self._db.query(_EXPIRED, now):
            self.close_expired(Key(*key))
        due = "SELECT principal, id FROM event_writers WHERE stalls_at <= ? AND NOT stalled"
        for key in self._db.query(due, now):
            self._append(Key(*key), [stalled])
            self._db.change(f"UPDATE event_writers SET stalled = 1 WHERE {_KEY}", *key)
        oldest_kept = int((now - self._retention.seconds) * 1e6)
        for (principal,) in self._db.query(_LOGS_WITH_OLD_EVENTS, oldest_kept):
            newest_old = "SELECT max(position) FROM events WHERE principal = ? AND position < ?"
            self._drop_up_to(principal, self._db.query(newest_old, principal, oldest_kept)[0][0])
        return int(self._db.query("SELECT count(*) FROM event_writers WHERE stalled")[0][0])

    def read(self, principal: str, session_id: str, after: int, count: int) -> EventPage:
        # Other workers write in between. So the end is read first, and what was dropped last.
        query = "SELECT coalesce(max(last), 0) FROM event_logs WHERE principal = ?"
        ((last,),) = self._db.query(query, principal)
        source, values = _source(principal, session_id)
        rows = self._db.query(
            f"SELECT position, id, body {source} AND position > ? AND position <= ? "
            "ORDER BY position LIMIT ?",
            *(*values, after, last, count),
        )
        ((is_whole,),) = self._db.query(_IS_WHOLE_AFTER, principal, after)
        return EventPage([StoredEvent(*row) for row in rows], last, bool(is_whole))

    def position_before(self, principal: str, session_id: str, count: int) -> int:
        source, values = _source(principal, session_id)
        query = f"SELECT position {source} ORDER BY position DESC LIMIT 1 OFFSET ?"
        rows = self._db.query(query, *values, count)
        return rows[0][0] if rows else 0

    def _delete_events(self, key: Key) -> None:
        keep = f"INSERT INTO deleted_events SELECT principal, position FROM events WHERE {_KEY}"
        self._db.change(keep, *key)
        self._db.change(_CAP_DELETED, key.principal, self._retention.max_count)
        count = self._db.change(f"DELETE FROM events WHERE {_KEY}", *key)
        recount = "UPDATE event_logs SET count = count - ? WHERE principal = ?"
        self._db.change(recount, count, key.principal)
        self._db.note_deletion()

    def _progress(self, key: Key, writer: str) -> tuple[int, bool]:
        """How many of that writer's events have been logged, and whether a stall has."""
        query = f"SELECT writer, written, stalled FROM event_writers WHERE {_KEY}"
        for last_writer, written, stalled in self._db.query(query, *key):
            return written if last_writer == writer else 0, bool(stalled)
        return 0, False

    def _append(self, key: Key, bodies: Sequence[bytes]) -> None:
        if not bodies:
            return
        principal, now_us = key.principal, time.time_ns() // 1000
        self._db.change("INSERT OR IGNORE INTO event_logs VALUES (?, 0, 0, 0)", principal)
        query = "SELECT last, count FROM event_logs WHERE principal = ?"
        ((last, count),) = self._db.query(query, principal)
        for body in bodies:
            last, count = max(last, now_us) + 1, count + 1
            row = principal, last, key.session_id, body
            self._db.change("INSERT INTO events VALUES (?, ?, ?, ?)", *row)
        update = "UPDATE event_logs SET last = ?, count = ? WHERE principal = ?"
        self._db.change(update, last, count, principal)
        if (surplus := count - self._retention.max_count) > 0:
            query = "SELECT position FROM events WHERE principal = ? ORDER BY 1 LIMIT 1 OFFSET ?"
            self._drop_up_to(principal, self._db.query(query, principal, surplus - 1)[0][0])

    def _drop_up_to(self, principal: str, position: int) -> None:
        older = "WHERE principal = ? AND position <= ?"
        self._db.change(f"DELETE FROM deleted_events {older}", principal, position)
        count = self._db.change(f"DELETE FROM events {older}", principal, position)
        update = "UPDATE event_logs SET dropped = ?, count = count - ? WHERE principal = ?"
        self._db.change(update, position, count, principal)


def _unwritten(events: EventWrite, written: int) -> list[bytes]:
    return list(events.new[max(written - events.first_number, 0) :])


def _source(principal: str, session_id: str) -> tuple[str, tuple[str, ...]]:
    if session_id:
        return f"FROM events INDEXED BY events_by_session WHERE {_KEY}", (principal, session_id)
    return "FROM events WHERE principal = ?", (principal,)
