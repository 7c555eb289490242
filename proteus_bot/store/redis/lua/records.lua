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

local function get_counter(key)
  local expiry = call('ZSCORE', P .. 'counter-expiry', key)
  if not expiry or passed(expiry) then return nil end
  return tonumber(call('HGET', P .. 'counters', key))
end
