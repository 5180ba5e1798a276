"""The store of a cluster: Redis or Valkey, with one hash per session."""

import re
from itertools import islice
from typing import Any
from urllib.parse import quote

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from .base import DELETED, Entry, Key, Store, StoreError

_TIMEOUT_SECONDS = 1.0
_FIELDS = ("lease", "held", "record")

# Both scripts take the expected lease and the time to live in ms, then fields and their values.
_WRITE = """
local lease = redis.call('HGET', KEYS[1], 'lease')
if lease and lease ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], unpack(ARGV, 3))
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
"""
_TAKE = """
if redis.call('HGET', KEYS[1], 'lease') ~= ARGV[1] then return false end
redis.call('HSET', KEYS[1], unpack(ARGV, 3))
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return redis.call('HMGET', KEYS[1], 'record', 'snapshot')
"""


class RedisStore(Store):
    def __init__(self, url: str) -> None:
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

    def read(self, key: Key) -> Entry | None:
        lease, held, record = self._guard(self._redis.hmget, _name(key), _FIELDS)
        if lease is None or lease.decode() == DELETED:
            return None
        return Entry(lease.decode(), held == b"1", record)

    def write(
        self, key: Key, expected: str, entry: Entry, snapshot: bytes | None, ttl: float
    ) -> bool:
        fields = ["lease", entry.lease, "held", int(entry.held), "record", entry.record]
        if snapshot is not None:
            fields += ["snapshot", snapshot]
        return bool(self._run(_WRITE, key, expected, ttl, fields))

    def take(self, key: Key, expected: str, lease: str, ttl: float) -> tuple[bytes, bytes] | None:
        found = self._run(_TAKE, key, expected, ttl, ["lease", lease, "held", 1])
        return (found[0], found[1] or b"") if found else None

    def page(self, principal: str, after: str, count: int) -> list[tuple[str, Entry]]:
        prefix = _name(Key(principal, ""))
        names = self._guard(lambda: set(self._redis.scan_iter(prefix + b"*", count=1000)))
        ids = sorted(name.removeprefix(prefix).decode() for name in names)
        entries = ((each, self.read(Key(principal, each))) for each in ids if each > after)
        return list(islice(((each, entry) for each, entry in entries if entry), count))

    def purge(self) -> None:
        self._guard(self._redis.ping)  # keys expire by themselves

    def close(self) -> None:
        self._redis.close()

    def _run(self, script: str, key: Key, expected: str, ttl: float, fields: list[Any]) -> Any:
        arguments = [_name(key), expected, round(ttl * 1000), *fields]
        return self._guard(self._redis.eval, script, 1, *arguments)

    @staticmethod
    def _guard(call: Any, *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except redis.RedisError as error:
            raise StoreError(str(error)) from error


def _name(key: Key) -> bytes:
    # Quoted, a principal holds no colon or wildcard, so one cannot reach into another's keys.
    return f"keepsight:session:{quote(key.principal, safe='')}:{key.session_id}".encode()
