-- One bounded step. Returns 1 if there may be more to free.

local more = 0

local function expired(index, limit)
  local keys = call('ZRANGEBYSCORE', P .. index, '-inf', stamp, 'LIMIT', '0', limit)
  if #keys == limit then more = 1 end
  return keys
end

for _, index in ipairs({'dedupe', 'gates', 'counter-expiry'}) do
  local keys = expired(index, SWEEP_STEP)
  if #keys > 0 then
    call('ZREM', P .. index, unpack(keys))
    if index == 'counter-expiry' then call('HDEL', P .. 'counters', unpack(keys)) end
  end
end

local budget = SWEEP_STEP
for _, scope in ipairs(expired('expiring', SWEEP_STEP)) do
  call('ZREM', P .. 'expiring', scope)
  for _, key in ipairs(expired('expiry:' .. scope, budget)) do
    delete_record(scope, key)
    budget = budget - 1
  end
  local front = earliest(P .. 'expiry:' .. scope)
  if front then call('ZADD', P .. 'expiring', front, scope) end
  if budget == 0 then break end
end
return more
