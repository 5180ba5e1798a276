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
from .base import Entry, Key, Store, StoreError, StoreFullError
from .events import EventPage, EventWrite, Retention

_TIMEOUT_SECONDS = 1.0
_FIELDS = ("lease", "held", "record")
_SESSIONS = "keepsight:session:"
_PROBE = "keepsight:probe"
_PROBE_SECONDS = 5
_SCAN_BATCH = 1000
# The times, in whole seconds, at which a session was deleted or is due to expire.
_ERASURES = "keepsight:erasures"
_REWRITE_LOCK = "keepsight:rewrite-lock"

_NOW = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
"""
# The scripts for one session take the keys that `_run` gives them. Their arguments are its id,
# the expected lease, the time to live in ms and its events, then fields and their values.
#
# A Redis at its `maxmemory` refuses a script only if its first write could use more memory. So the
# scripts that must work then begin with a write that cannot.
_PRELUDE = (
    _NOW
    + redis_events.FUNCTIONS
    + """
local session, held, detached, erasures = unpack(KEYS)
local id, expected, ttl = ARGV[1], ARGV[2], tonumber(ARGV[3])
local events = cjson.decode(ARGV[4])
local lease = redis.call('HGET', session, 'lease')

local function note_erasure(at)
    local second = math.ceil(at / 1000)
    redis.call('ZADD', erasures, second, second)
end

local function index()
    local into, from = held, detached
    if redis.call('HGET', session, 'held') ~= '1' then into, from = detached, held end
    redis.call('ZREM', from, id)
    redis.call('ZREMRANGEBYSCORE', into, '-inf', now)
    redis.call('ZADD', into, now + ttl, id)
    if redis.call('PTTL', into) < ttl then redis.call('PEXPIRE', into, ttl) end
    if into == detached then note_erasure(now + ttl) end
end

local function put()
    redis.call('HSET', session, unpack(ARGV, 5))
    redis.call('PEXPIRE', session, ttl)
end
"""
)
_WRITE_IF_ROOM = """
if lease and lease ~= expected then return 0 end
put()
index()
if events and expected == '' then close_expired(events) end
if events then write_events(events, ttl) end
return 1
"""
_WRITE_RECORD = """
if lease and lease ~= expected then return 0 end
redis.call('PEXPIRE', session, ttl)
put()
index()
if events then write_events(events, ttl) end
return 1
"""
_TAKE = """
if lease ~= expected then return false end
redis.call('PEXPIRE', session, ttl)
put()
index()
return redis.call('HMGET', session, 'record', 'snapshot')
"""
_ERASE = """
if lease and lease ~= expected then return 0 end
redis.call('DEL', session)
put()
redis.call('ZREM', held, id)
redis.call('ZREM', detached, id)
note_erasure(now)
if events then write_last_events(events) end
return 1
"""
_FORGET_EVENTS = """
if (not lease or lease == '') and has_events_to_forget(events) then
    write_last_events(events)
    note_erasure(now)
end
"""
_SWEEP_EVENTS = _NOW + redis_events.FUNCTIONS + "return sweep(cjson.decode(ARGV[1]))"
_INDEX = """
ttl = redis.call('PTTL', session)
if lease and lease ~= '' and ttl > 0 then index() end
"""
_LIST = "return {redis.call('ZRANGE', KEYS[1], 0, -1), redis.call('ZRANGE', KEYS[2], 0, -1)}"
_COUNT = _NOW + "return redis.call('ZCOUNT', KEYS[1], now, '+inf')"
# Takes the erasures and the lock, and the lock's life in ms. One worker of the cluster gets a 1.
_CLAIM_REWRITE = (
    _NOW
    + """
if redis.call('EXISTS', KEYS[2]) == 1 then return 0 end
if redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now / 1000) == 0 then return 0 end
if ARGV[1] == '0' then return 0 end
redis.call('SET', KEYS[2], 1, 'PX', ARGV[1])
return 1
"""
)


class RedisStore(Store):
    def __init__(self, url: str, rewrite_interval: float, retention: Retention) -> None:
        # Such a password would be cut there, and its start dialled and reported as the host.
        if re.match(r"\w+://[^@]*[/?#][^@]*@", url):
            raise StoreError("in the URL's password, write / ? # as %2F %3F %23")
        try:
            self._redis: Any = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:  # its message can quote the password
            raise StoreError("the URL is not redis://[:PASSWORD@]HOST:PORT[/DB]") from None
        self._rewrite_interval = rewrite_interval
        self._retention = retention

    def prepare(self) -> None:
        """Indexes the sessions that were written without an index."""
        with self._as_store_error():
            for name in self._redis.scan_iter(f"{_SESSIONS}*", count=_SCAN_BATCH):
                principal, _, session_id = name.decode().removeprefix(_SESSIONS).partition(":")
                self._run(_INDEX, Key(unquote(principal), session_id), "", 0, [])

    def peek(self, key: Key) -> Entry | None:
        with self._as_store_error():
            lease, held, record = self._redis.hmget(_name(key), _FIELDS)
        return None if lease is None else Entry(lease.decode(), held == b"1", record)

    def write(
        self,
        key: Key,
        expected: str,
        entry: Entry,
        snapshot: bytes | None,
        ttl: float,
        events: EventWrite | None = None,
    ) -> bool:
        fields = _fields(entry) + ([] if snapshot is None else ["snapshot", snapshot])
        grows = snapshot is not None or (events and events.new)
        script = _WRITE_IF_ROOM if grows else _WRITE_RECORD
        return bool(self._run(script, key, expected, ttl, fields, events))

    def take(self, key: Key, expected: str, lease: str, ttl: float) -> tuple[bytes, bytes] | None:
        found = self._run(_TAKE, key, expected, ttl, ["lease", lease, "held", 1])
        return (found[0], found[1] or b"") if found else None

    def _erase(
        self, key: Key, expected: str, marker: Entry, ttl: float, events: EventWrite | None
    ) -> bool:
        return bool(self._run(_ERASE, key, expected, ttl, _fields(marker), events))

    def count_detached(self, principal: str) -> int:
        with self._as_store_error():
            return int(self._redis.eval(_COUNT, 1, _indexes(principal)[1]))

    def page(self, principal: str, after: str, count: int) -> list[tuple[str, Entry]]:
        with self._as_store_error():
            both = self._redis.eval(_LIST, 2, *_indexes(principal))
        ids = sorted(name.decode() for names in both for name in names)
        entries = ((each, self.read(Key(principal, each))) for each in ids if each > after)
        return list(islice(((each, entry) for each, entry in entries if entry), count))

    def read_events(self, principal: str, session_id: str, after: int, count: int) -> EventPage:
        with self._as_store_error():
            return redis_events.read(self._redis, principal, session_id, after, count)

    def position_before(self, principal: str, session_id: str, count: int) -> int:
        with self._as_store_error():
            return redis_events.position_before(self._redis, principal, session_id, count)

    def forget_events(self, key: Key, last: bytes) -> None:
        self._run(_FORGET_EVENTS, key, "", 0, [], EventWrite(new=[last], forget_earlier=True))

    def sweep_events(self, stalled: bytes) -> int:
        argument = redis_events.sweep_argument(stalled, self._retention)
        with self._as_store_error():
            return int(self._redis.eval(_SWEEP_EVENTS, 0, argument))

    def purge(self) -> None:
        """Keys expire by themselves, but stay in Redis's files until it writes those anew."""
        with self._as_store_error():
            lock_ms = round(self._rewrite_interval * 1000)
            if self._redis.eval(_CLAIM_REWRITE, 2, _ERASURES, _REWRITE_LOCK, lock_ms):
                with suppress(redis.ResponseError):  # a managed Redis forbids these commands
                    self._rewrite_files()
            # A replica and a full Redis both answer PING, so the check has to write.
            self._redis.set(_PROBE, 1, ex=_PROBE_SECONDS)

    def close(self) -> None:
        self._redis.close()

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
        keys = [_name(key), *_indexes(key.principal), _ERASURES]
        packed = redis_events.write_argument(key, events, self._retention)
        arguments = [key.session_id, expected, round(ttl * 1000), packed, *fields]
        with self._as_store_error():
            return self._redis.eval(_PRELUDE + script, len(keys), *keys, *arguments)

    @contextmanager
    def _as_store_error(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            if isinstance(error, redis.OutOfMemoryError) or "MISCONF" in str(error):
                raise StoreFullError(str(error)) from error
            # After a failover these still lead to the former primary. New ones find the new one.
            self._redis.connection_pool.disconnect(inuse_connections=False)
            raise StoreError(str(error)) from error


def _fields(entry: Entry) -> list[Any]:
    return ["lease", entry.lease, "held", int(entry.held), "record", entry.record]


def _name(key: Key) -> str:
    # Quoted, a principal holds no colon, so one cannot reach into another's keys.
    return f"{_SESSIONS}{quote(key.principal, safe='')}:{key.session_id}"


def _indexes(principal: str) -> tuple[str, str]:
    quoted = quote(principal, safe="")
    return f"keepsight:held:{quoted}", f"keepsight:detached:{quoted}"
