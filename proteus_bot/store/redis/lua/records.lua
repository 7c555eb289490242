-- Records and counters, for the scripts that use them.

local function get_record(scope, key)
  if passed(call('ZSCORE', P .. 'expiry:' .. scope, key)) then return false end
  return call('HGET', P .. 'values:' .. scope, key)
end

local function set_record(scope, key, value, lifetime)
  if call('HSET', P .. 'values:' .. scope, key, value) == 1 then
    call('ZADD', P .. 'keys:' .. scope, '0', key)
    call('ZADD', P .. 'scopes', '0', scope)
  end
  if lifetime == '' then
    call('ZREM', P .. 'expiry:' .. scope, key)
  else
    call('ZADD', P .. 'expiry:' .. scope, now + lifetime, key)
    call('ZADD', P .. 'expiring', 'LT', now + lifetime, scope)
  end
end

local function erase_scope(scope)
  call('UNLINK', P .. 'values:' .. scope, P .. 'keys:' .. scope, P .. 'expiry:' .. scope)
  call('ZREM', P .. 'scopes', scope)
  call('ZREM', P .. 'expiring', scope)
end

local function delete_record(scope, key)
  call('HDEL', P .. 'values:' .. scope, key)
  call('ZREM', P .. 'keys:' .. scope, key)
  call('ZREM', P .. 'expiry:' .. scope, key)
  if call('EXISTS', P .. 'keys:' .. scope) == 0 then erase_scope(scope) end
end

local KEYS_A_CALL = 1000 -- `unpack` has a limit

-- By key, those that are alive.
local function get_counters(keys)
  local alive = {}
  for from = 1, #keys, KEYS_A_CALL do
    local to = math.min(from + KEYS_A_CALL - 1, #keys)
    for i, value in ipairs(call('HMGET', P .. 'counters', unpack(keys, from, to))) do
      local key = keys[from + i - 1]
      local expiry = value and call('ZSCORE', P .. 'counter-expiry', key)
      if expiry and not passed(expiry) then alive[key] = tonumber(value) end
    end
  end
  return alive
end
