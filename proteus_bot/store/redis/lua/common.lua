-- The start of every script. Keys, after the bot's prefix:
--
--   meta             hash   format version, last item id
--   listeners        set    each connected process's channel: "vVERSION:ID" ("ID" in version 1)
--   sessions         zset   every session, by name
--   due:LANE         zset   session -> when it may next be claimed
--   due:LANE+        zset   session -> its place in the lane's queue
--   session:ID       hash   state, strikes, token, number, arrived, queued; and item id -> body
--   items:ID         zset   "id time sender" -> id
--   history:ID       list
--   scopes           zset   every scope, by name
--   expiring         zset   scope -> no later than its first expiry
--   values:SCOPE     hash   key -> value
--   keys:SCOPE       zset   every key, by name
--   expiry:SCOPE     zset   key -> expiry
--   counters         hash   key -> value
--   counter-expiry, dedupe   zset   key -> expiry
--   gates            zset   throttle -> when it opens again; the name is part of the format
--
-- KEYS[1] is the prefix. No key has that very name, so while a cluster moves the bot's slot it
-- turns scripts away whole, and never stops one midway at a key that has already left.
--
-- Redis does not roll back, so a script checks everything before its first write. When memory is
-- full Redis refuses a script's first write or none, which keeps it atomic.
--
-- Lua's `..` rounds numbers to 14 digits and a reply drops their fractions, so both get text.

local call, P = redis.call, KEYS[1]
local time = call('TIME')
local stamp = string.format('%.6f', time[1] + time[2] / 1e6 + ARGV[1])
local now = tonumber(stamp)

local function passed(expiry)
  return expiry and tonumber(expiry) <= now
end

local function earliest(index)
  return call('ZRANGE', index, '0', '0', 'WITHSCORES')[2]
end

local function due_index(session)
  return P .. 'due:' .. string.match(session, '^[^:]*')
end
