"""The store of a cluster: Redis or Valkey, with one hash per session.

Two sorted sets for each principal index its held and its detached sessions by when they expire,
so that neither listing nor counting has to scan the keys.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any
from urllib.parse import quote, unquote

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from . import redis_events
from . import redis_scripts as scripts
from .base import DELETED, Entry, Key, Store, StoreError, StoreFullError
from .events import EventPage, EventWrite, Retention

_TIMEOUT_SECONDS = 1.0
# Redis serves nobody while Lua takes in an argument, which for 20 MB is a fifth of a second.
_LARGE_SNAPSHOT_BYTES = 1 << 20
_LARGE_TIMEOUT_SECONDS = 10.0
_FIELDS = ("lease", "held", "record")
_SESSIONS = "keepsight:session:"
_PROBE = "keepsight:probe"
_PROBE_SECONDS = 5
_SCAN_BATCH = 1000
# The times, in whole seconds, at which a session was deleted or is due to expire.
_ERASURES = "keepsight:erasures"
_REWRITE_LOCK = "keepsight:rewrite-lock"


class RedisStore(Store):
    def __init__(self, url: str, rewrite_interval: float, retention: Retention) -> None:
        # Such a password would be cut there, and its start dialled and reported as the host.
        if re.match(r"\w+://[^@]*[/?#][^@]*@", url):
            raise StoreError("in the URL's password, write / ? # as %2F %3F %23")
        try:
            self._redis = _connect(url, _TIMEOUT_SECONDS)
            self._patient_redis = _connect(url, _LARGE_TIMEOUT_SECONDS)
        except ValueError:  # its message can quote the password
            raise StoreError("the URL is not redis://[:PASSWORD@]HOST:PORT[/DB]") from None
        self._rewrite_interval = rewrite_interval
        self._retention = retention

    def prepare(self) -> None:
        """Indexes the sessions that were written without an index."""
        with self._as_store_error():
            for name in self._redis.scan_iter(f"{_SESSIONS}*", count=_SCAN_BATCH):
                principal, _, session_id = name.decode().removeprefix(_SESSIONS).partition(":")
                self._run(scripts.INDEX, Key(unquote(principal), session_id), "", 0, [])

    def peek(self, key: Key) -> Entry | None:
        with self._as_store_error():
            return _entry(self._redis.hmget(_name(key), _FIELDS))

    def write(
        self,
        key: Key,
        expected: str,
        entry: Entry,
        snapshot: bytes | None,
        ttl: float,
        events: EventWrite | None = None,
    ) -> bool:
        if snapshot and len(snapshot) > _LARGE_SNAPSHOT_BYTES:
            call = self._call(scripts.WRITE_IF_ROOM, key, expected, ttl, _fields(entry), events)
            return self._write_large(key, expected, call, snapshot)
        fields = _fields(entry) + ([] if snapshot is None else ["snapshot", snapshot])
        grows = snapshot is not None or (events and events.new)
        script = scripts.WRITE_IF_ROOM if grows else scripts.WRITE_RECORD
        return bool(self._run(script, key, expected, ttl, fields, events))

    def take(self, key: Key, expected: str, lease: str, ttl: float) -> tuple[bytes, bytes] | None:
        if not self._run(scripts.TAKE, key, expected, ttl, ["lease", lease, "held", 1]):
            return None
        with self._as_store_error():
            found = self._patient_redis.hmget(_name(key), "lease", "record", "snapshot")
        return (found[1], found[2] or b"") if found[0] == lease.encode() else None

    def _erase(
        self, key: Key, expected: str, marker: Entry, ttl: float, events: EventWrite | None
    ) -> bool:
        return bool(self._run(scripts.ERASE, key, expected, ttl, _fields(marker), events))

    def count_detached(self, principal: str) -> int:
        with self._as_store_error():
            return int(self._redis.eval(scripts.COUNT, 1, _indexes(principal)[1]))

    def page(self, principal: str, after: str, count: int) -> list[tuple[str, Entry]]:
        with self._as_store_error():
            both = self._redis.eval(scripts.LIST, 2, *_indexes(principal))
        ids = iter(sorted(x for names in both for name in names if (x := name.decode()) > after))
        found: list[tuple[str, Entry]] = []
        while batch := list(islice(ids, count - len(found))):  # some may have expired
            reads = self._redis.pipeline(transaction=False)
            for session_id in batch:
                reads.hmget(_name(Key(principal, session_id)), _FIELDS)
            with self._as_store_error():
                entries = zip(batch, map(_entry, reads.execute()), strict=True)
            found += [(name, each) for name, each in entries if each and each.lease != DELETED]
        return found

    def read_events(self, principal: str, session_id: str, after: int, count: int) -> EventPage:
        with self._as_store_error():
            return redis_events.read(self._redis, principal, session_id, after, count)

    def position_before(self, principal: str, session_id: str, count: int) -> int:
        with self._as_store_error():
            return redis_events.position_before(self._redis, principal, session_id, count)

    def forget_events(self, key: Key, last: bytes) -> None:
        self._run(
            scripts.FORGET_EVENTS, key, "", 0, [], EventWrite(new=[last], forget_earlier=True)
        )

    def sweep_events(self, stalled: bytes) -> int:
        argument = redis_events.sweep_argument(stalled, self._retention)
        with self._as_store_error():
            return int(self._redis.eval(scripts.SWEEP_EVENTS, 0, argument))

    def purge(self) -> None:
        """Keys expire by themselves, but stay in Redis's files until it writes those anew."""
        with self._as_store_error():
            lock_ms = round(self._rewrite_interval * 1000)
            if self._redis.eval(scripts.CLAIM_REWRITE, 2, _ERASURES, _REWRITE_LOCK, lock_ms):
                with suppress(redis.ResponseError):  # a managed Redis forbids these commands
                    self._rewrite_files()
            # A replica and a full Redis both answer PING, so the check has to write.
            self._redis.set(_PROBE, 1, ex=_PROBE_SECONDS)

    def close(self) -> None:
        self._redis.close()
        self._patient_redis.close()

    def _write_large(self, key: Key, expected: str, call: list[Any], snapshot: bytes) -> bool:
        """The snapshot goes beside the script, in a transaction that a change of lease voids."""

        def write(transaction: Any) -> None:
            if transaction.hget(_name(key), "lease") in (None, expected.encode()):
                transaction.multi()
                transaction.eval(*call).hset(_name(key), "snapshot", snapshot)

        with self._as_store_error():
            return bool(self._patient_redis.transaction(write, _name(key)))

    def _rewrite_files(self) -> None:
        state = self._redis.info("persistence")
        if state["aof_rewrite_in_progress"] or state["rdb_bgsave_in_progress"]:
            self._redis.zadd(_ERASURES, {0: 0})  # that one may have begun before the delete
            return
        if state["aof_enabled"]:
            self._redis.bgrewriteaof()
        # A Redis that keeps nothing on disk must not be made to.
        if state.get("rdb_saves") or self._redis.config_get("save").get("save"):
            self._redis.bgsave(schedule=True)

    def _run(
        self,
        script: str,
        key: Key,
        expected: str,
        ttl: float,
        fields: list[Any],
        events: EventWrite | None = None,
    ) -> Any:
        with self._as_store_error():
            return self._redis.eval(*self._call(script, key, expected, ttl, fields, events))

    def _call(
        self,
        script: str,
        key: Key,
        expected: str,
        ttl: float,
        fields: list[Any],
        events: EventWrite | None,
    ) -> list[Any]:
        keys = [_name(key), *_indexes(key.principal), _ERASURES]
        packed = redis_events.write_argument(key, events, self._retention)
        arguments = [key.session_id, expected, round(ttl * 1000), packed, *fields]
        return [scripts.PRELUDE + script, len(keys), *keys, *arguments]

    @contextmanager
    def _as_store_error(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            if isinstance(error, redis.OutOfMemoryError) or "MISCONF" in str(error):
                raise StoreFullError(str(error)) from error
            # After a failover these still lead to the former primary. New ones find the new one.
            for client in (self._redis, self._patient_redis):
                client.connection_pool.disconnect(inuse_connections=False)
            raise StoreError(str(error)) from error


def _connect(url: str, timeout: float) -> Any:
    return redis.Redis.from_url(
        url,
        socket_timeout=timeout,
        socket_connect_timeout=_TIMEOUT_SECONDS,
        retry=Retry(NoBackoff(), 0),
    )


def _entry(values: list[Any]) -> Entry | None:
    lease, held, record = values
    return None if lease is None else Entry(lease.decode(), held == b"1", record)


def _fields(entry: Entry) -> list[Any]:
    return ["lease", entry.lease, "held", int(entry.held), "record", entry.record]


def _name(key: Key) -> str:
    # Quoted, a principal holds no colon, so one cannot reach into another's keys.
    return f"{_SESSIONS}{quote(key.principal, safe='')}:{key.session_id}"


def _indexes(principal: str) -> tuple[str, str]:
    quoted = quote(principal, safe="")
    return f"keepsight:held:{quoted}", f"keepsight:detached:{quoted}"
