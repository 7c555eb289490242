-- The format version, for the scripts that check or raise it.
--
-- An older replica could discard what a newer one commits, and version 1 checks the format only
-- when it connects. So the format rises only while no older replica is connected, and a newer one
-- claims nothing until then.

-- False for an empty or flushed store.
local format = call('HGET', P .. 'meta', 'format')

local function is_readable()
  if not format then return true end
  local version = tonumber(string.match(format, '^%d+$') or 0)
  return version >= OLDEST_FORMAT_VERSION and version <= FORMAT_VERSION
end

local function refusal()
  return redis.error_reply('FORMAT ' .. format)
end

local function is_current()
  return format and tonumber(format) == FORMAT_VERSION
end

-- A listener is alive if it hears "work is due", which is harmless.
local function count_older_replicas()
  local count = 0
  for _, channel in ipairs(call('SMEMBERS', P .. 'listeners')) do
    local version = tonumber(string.match(channel, '^v(%d+):', #P + 1) or 1)
    if version < FORMAT_VERSION and call('PUBLISH', channel, '') > 0 then count = count + 1 end
  end
  return count
end

-- Says whether the store is now at this version.
local function try_upgrade()
  if is_current() then return true end
  if count_older_replicas() > 0 then return false end
  -- A deletion goes first, so that a full Redis can be upgraded.
  call('HDEL', P .. 'meta', 'format')
  call('HSET', P .. 'meta', 'format', FORMAT_VERSION)
  return true
end
