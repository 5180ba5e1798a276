"""The event logs in Redis.

A log is a sorted set by position, and not a stream, whose deleted entries stay in its memory.
With P for a principal, and S for `P:SESSION`, the keys after `keepsight:` are:

    events:P          the log, of `POSITION ID BODY` with the last two in base64
    event-log:P       the log's bounds
    events-deleted:P  the positions of the events that went with a deleted session
    events-of:S       the positions of one session's events
    event-writer:S    how many events its holder has written, and when it stalls
    expiry-events:S   what to log if it expires
    events-due        every S, by when the sweep has to look at it
    events-oldest     every P, by the position of its oldest event
    stalled           every S that is stalled
"""

import json
from base64 import b64decode, b64encode
from typing import Any
from urllib.parse import quote

from .base import Key
from .events import EventPage, EventWrite, Retention, StoredEvent

# Lua functions for a script that has `time` and `now`. Their argument `e` names the session by
# `principal` and `id`, and has the retention. Lua prints large numbers rounded, hence `whole`.
FUNCTIONS = """
local now_us = time[1] * 1000000 + time[2]
local function whole(number) return string.format('%.0f', number) end
local function member(e) return e.principal .. ':' .. e.id end
local function of_log(kind, e) return 'keepsight:' .. kind .. ':' .. e.principal end
local function of_session(kind, e) return 'keepsight:' .. kind .. ':' .. member(e) end

local function trim(e)
    local log, oldest_kept = of_log('events', e), whole(now_us - e.kept_ms * 1000)
    local old = redis.call('ZCOUNT', log, '-inf', '(' .. oldest_kept)
    local count = math.max(old, redis.call('ZCARD', log) - e.kept_count)
    if count > 0 then
        local newest = redis.call('ZRANGE', log, count - 1, count - 1)[1]
        redis.call('ZREMRANGEBYRANK', log, 0, count - 1)
        local dropped = string.match(newest, '%d+')
        redis.call('HSET', of_log('event-log', e), 'dropped', dropped)
        redis.call('ZREMRANGEBYSCORE', of_log('events-deleted', e), '-inf', dropped)
    end
    local oldest = redis.call('ZRANGE', log, 0, 0)[1]
    if oldest then
        redis.call('ZADD', 'keepsight:events-oldest', string.match(oldest, '%d+'), e.principal)
    else
        redis.call('ZREM', 'keepsight:events-oldest', e.principal)
    end
end

local function append(e, bodies, first)
    if first > #bodies then return end
    local bounds, index = of_log('event-log', e), of_session('events-of', e)
    local last = math.max(tonumber(redis.call('HGET', bounds, 'last') or 0), now_us)
    for number = first, #bodies do
        last = last + 1
        local position = whole(last)
        local event = position .. ' ' .. e.encoded_id .. ' ' .. bodies[number]
        redis.call('ZADD', of_log('events', e), position, event)
        redis.call('ZADD', index, position, position)
    end
    redis.call('HSET', bounds, 'last', whole(last))
    trim(e)
    redis.call('ZREMRANGEBYSCORE', index, '-inf', redis.call('HGET', bounds, 'dropped') or 0)
    redis.call('PEXPIRE', index, whole(e.kept_ms))
end

-- Returns how many of this writer's events have now been logged.
local function append_unwritten(e)
    local found = redis.call('HMGET', of_session('event-writer', e), 'writer', 'written')
    local written = found[1] == e.writer and tonumber(found[2]) or 0
    append(e, e.new, math.max(written - e.first_number, 0) + 1)
    return math.max(written, e.first_number + #e.new)
end

local function drop_writer(e)
    redis.call('DEL', of_session('event-writer', e), of_session('expiry-events', e))
    redis.call('ZREM', 'keepsight:events-due', member(e))
    redis.call('SREM', 'keepsight:stalled', member(e))
end

local function write_events(e, ttl)
    if e.stalls_in_ms > 0 and redis.call('SREM', 'keepsight:stalled', member(e)) == 1 then
        append(e, {e.came_back}, 1)
    end
    local written, stalls_at = append_unwritten(e), now + e.stalls_in_ms
    redis.call('HSET', of_session('event-writer', e), 'writer', e.writer, 'written', whole(written),
        'stalls_at', whole(stalls_at), 'encoded_id', e.encoded_id)
    redis.call('ZADD', 'keepsight:events-due', whole(math.min(stalls_at, now + ttl)), member(e))
    if #e.on_expiry > 0 then redis.call('DEL', of_session('expiry-events', e)) end
    for _, body in ipairs(e.on_expiry) do
        redis.call('RPUSH', of_session('expiry-events', e), body)
    end
end

-- Whether the session has any event but the one that says that it was deleted.
local function has_events_to_forget(e)
    local positions = redis.call('ZRANGE', of_session('events-of', e), 0, 1)
    if #positions ~= 1 then return #positions > 1 end
    local only = redis.call('ZRANGEBYSCORE', of_log('events', e), positions[1], positions[1])[1]
    return only and string.match(only, '%S*$') ~= e.new[1]
end

local function write_last_events(e)
    if e.forget_earlier then
        local index, deleted = of_session('events-of', e), of_log('events-deleted', e)
        local positions = redis.call('ZRANGE', index, 0, -1)
        redis.call('DEL', index)
        for _, position in ipairs(positions) do
            if redis.call('ZREMRANGEBYSCORE', of_log('events', e), position, position) == 1 then
                redis.call('ZADD', deleted, position, position)
            end
        end
        redis.call('ZREMRANGEBYRANK', deleted, 0, -e.kept_count - 1)
    end
    append_unwritten(e)
    drop_writer(e)
end

local function close_expired(e)
    append(e, redis.call('LRANGE', of_session('expiry-events', e), 0, -1), 1)
    drop_writer(e)
end

local function look_at(e)
    local session = of_session('session', e)
    local found = redis.call('HMGET', of_session('event-writer', e), 'encoded_id', 'stalls_at')
    e.encoded_id = found[1]
    if not found[1] then return drop_writer(e) end
    if (redis.call('HGET', session, 'lease') or '') == '' then return close_expired(e) end
    local due, stalls_at = now + redis.call('PTTL', session), tonumber(found[2])
    if stalls_at > now then
        due = math.min(due, stalls_at)
    elseif redis.call('SADD', 'keepsight:stalled', member(e)) == 1 then
        append(e, {e.stalled}, 1)
    end
    redis.call('ZADD', 'keepsight:events-due', whole(due), member(e))
end

local function sweep(e)
    redis.call('DEL', 'keepsight:none') -- a first write that a full Redis allows
    for _, due in ipairs(redis.call('ZRANGEBYSCORE', 'keepsight:events-due', 0, whole(now))) do
        e.principal, e.id = string.match(due, '^([^:]*):(.*)$')
        look_at(e)
    end
    local too_old = whole(now_us - e.kept_ms * 1000)
    for _, old in ipairs(redis.call('ZRANGEBYSCORE', 'keepsight:events-oldest', 0, too_old)) do
        e.principal = old
        trim(e)
    end
    return redis.call('SCARD', 'keepsight:stalled')
end
"""
# Takes the bounds, the log, the set to page through, which is the log or a session's index, and the
# deleted positions.
_READ = """
local events = redis.call('ZRANGEBYSCORE', KEYS[3], '(' .. ARGV[1], '+inf', 'LIMIT', 0, ARGV[2])
if KEYS[3] ~= KEYS[2] then
    for number, position in ipairs(events) do
        events[number] = redis.call('ZRANGEBYSCORE', KEYS[2], position, position)[1] or ''
    end
end
local bounds = redis.call('HMGET', KEYS[1], 'dropped', 'last')
local is_whole = ARGV[1] == (bounds[1] or '0')
    or redis.call('ZCOUNT', KEYS[2], ARGV[1], ARGV[1]) > 0
    or redis.call('ZCOUNT', KEYS[4], ARGV[1], ARGV[1]) > 0
return {events, bounds[2] or '0', is_whole and 1 or 0}
"""


def write_argument(key: Key, events: EventWrite | None, retention: Retention) -> str:
    if events is None:
        return "false"
    return _argument(
        retention,
        principal=_quoted(key.principal),
        id=key.session_id,
        encoded_id=_text(key.session_id.encode()),
        new=[_text(each) for each in events.new],
        writer=events.writer,
        first_number=events.first_number,
        on_expiry=[_text(each) for each in events.on_expiry],
        stalls_in_ms=round(events.stalls_in_seconds * 1000),
        came_back=_text(events.came_back),
        forget_earlier=events.forget_earlier,
    )


def sweep_argument(stalled: bytes, retention: Retention) -> str:
    return _argument(retention, stalled=_text(stalled))


def read(client: Any, principal: str, session_id: str, after: int, count: int) -> EventPage:
    keys = (
        f"keepsight:event-log:{_quoted(principal)}",
        _positions_key(principal, ""),
        _positions_key(principal, session_id),
        f"keepsight:events-deleted:{_quoted(principal)}",
    )
    members, last, is_whole = client.eval(_READ, len(keys), *keys, after, count)
    events = [
        StoredEvent(int(position), b64decode(name).decode(), b64decode(body))
        for position, name, body in (each.split(b" ") for each in members if each)
    ]
    return EventPage(events, int(last), bool(is_whole))


def position_before(client: Any, principal: str, session_id: str, count: int) -> int:
    found = client.zrevrange(_positions_key(principal, session_id), count, count)
    return int(found[0].partition(b" ")[0]) if found else 0


def _positions_key(principal: str, session_id: str) -> str:
    quoted = _quoted(principal)
    return (
        f"keepsight:events-of:{quoted}:{session_id}" if session_id else f"keepsight:events:{quoted}"
    )


def _argument(retention: Retention, **fields: object) -> str:
    kept = {"kept_ms": round(retention.seconds * 1000), "kept_count": retention.max_count}
    return json.dumps(fields | kept)


def _quoted(principal: str) -> str:
    return quote(principal, safe="")


def _text(data: bytes) -> str:
    return b64encode(data).decode()
