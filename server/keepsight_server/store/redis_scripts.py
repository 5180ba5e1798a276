"""The Lua scripts that make each call of the Redis store atomic."""

from . import redis_events

_NOW = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
"""
# The scripts for one session take the keys that the store gives them. Their arguments are its id,
# the expected lease, the time to live in ms and its events, then fields and their values.
#
# A Redis at its `maxmemory` refuses a script only if its first write could use more memory. So the
# scripts that must work then begin with a write that cannot.
PRELUDE = (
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
WRITE_IF_ROOM = """
if lease and lease ~= expected then return 0 end
put()
index()
if events and expected == '' then close_expired(events) end
if events then write_events(events, ttl) end
return 1
"""
WRITE_RECORD = """
if lease and lease ~= expected then return 0 end
redis.call('PEXPIRE', session, ttl)
put()
index()
if events then write_events(events, ttl) end
return 1
"""
TAKE = """
if lease ~= expected then return 0 end
redis.call('PEXPIRE', session, ttl)
put()
index()
return 1
"""
ERASE = """
if lease and lease ~= expected then return 0 end
redis.call('DEL', session)
put()
redis.call('ZREM', held, id)
redis.call('ZREM', detached, id)
note_erasure(now)
if events then write_last_events(events) end
return 1
"""
FORGET_EVENTS = """
if (not lease or lease == '') and has_events_to_forget(events) then
    write_last_events(events)
    note_erasure(now)
end
"""
SWEEP_EVENTS = _NOW + redis_events.FUNCTIONS + "return sweep(cjson.decode(ARGV[1]))"
INDEX = """
ttl = redis.call('PTTL', session)
if lease and lease ~= '' and ttl > 0 then index() end
"""
LIST = "return {redis.call('ZRANGE', KEYS[1], 0, -1), redis.call('ZRANGE', KEYS[2], 0, -1)}"
COUNT = _NOW + "return redis.call('ZCOUNT', KEYS[1], now, '+inf')"
# Takes the erasures and the lock, and the lock's life in ms. One worker of the cluster gets a 1.
CLAIM_REWRITE = (
    _NOW
    + """
if redis.call('EXISTS', KEYS[2]) == 1 then return 0 end
if redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now / 1000) == 0 then return 0 end
if ARGV[1] == '0' then return 0 end
redis.call('SET', KEYS[2], 1, 'PX', ARGV[1])
return 1
"""
)
