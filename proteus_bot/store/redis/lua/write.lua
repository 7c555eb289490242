-- A write, or a commit if it has a lease. After the writer's channel come the parts that it uses,
-- each as its name, the number of its arguments, and those. arguments.py lays them out.

local first, last = {}, {}
local position = 3
while ARGV[position] do
  local name = ARGV[position]
  first[name] = position + 2
  last[name] = position + 1 + ARGV[position + 1]
  position = last[name] + 1
end

local function nothing() end

local function rows(name, width)
  if not first[name] then return nothing end
  local at, stop = first[name] - width, last[name]
  return function()
    at = at + width
    if at <= stop then return unpack(ARGV, at, at + width - 1) end
  end
end

local function is_full(items, sender, cap)
  local total = call('ZCARD', items)
  if total >= CAPPED_ITEMS then return true end
  if total >= CROWDED_ITEMS then cap = math.ceil(cap / CROWDED_SHARE) end
  if total < cap then return false end
  for _, label in ipairs(call('ZRANGE', items, '0', '-1')) do
    if string.match(label, '^%S+ %S+ (.*)') == sender then cap = cap - 1 end
  end
  return cap <= 0
end

-- Checks

local session, token, number = rows('lease', 3)()
local own = session and P .. 'session:' .. session
if session then
  local held = call('HMGET', own, 'token', 'number')
  if held[1] ~= token then return {'lost'} end
  if held[2] and tonumber(number) <= tonumber(held[2]) then return {'repeat'} end
end

if first.puts then
  local erased, staged = {}, {}
  for scope in rows('erase', 1) do erased[scope] = true end
  for scope, key, action, value, _, check, expected in rows('puts', 7) do
    local place = #scope .. ':' .. scope .. key
    if check ~= 'any' then
      local current = staged[place]
      if current == nil then current = not erased[scope] and get_record(scope, key) end
      if current ~= (check == 'equal' and expected) then return {'conflict'} end
    end
    staged[place] = action == 'set' and value
  end
end

for to, sender, cap, size in rows('conditions', 4) do
  local items, left = P .. 'items:' .. to, tonumber(size)
  if is_full(items, sender, tonumber(cap)) then return {'over', to} end
  for _, label in ipairs(call('ZRANGE', items, '0', '-1')) do
    left = left - call('HSTRLEN', P .. 'session:' .. to, string.match(label, '^%d+'))
  end
  if left <= 0 then return {'over', to} end
end

local totals, started, charged = {}, {}, {}
if first.charges then
  for key in rows('charges', 4) do
    if not totals[key] then charged[#charged + 1], totals[key] = key, 0 end
  end
  totals = get_counters(charged)
end
for key, amount, lifetime, cap in rows('charges', 4) do
  if not totals[key] then started[key] = now + lifetime end
  totals[key] = math.max(0, (totals[key] or 0) + amount)
  if cap ~= '' and tonumber(amount) >= 0 and totals[key] > tonumber(cap) then
    return {'over', key}
  end
end

-- Changes

local sooner = false

local function schedule(index, id, due, only_forward)
  if not sooner then
    local front = earliest(index)
    sooner = not front or tonumber(due) < tonumber(front)
  end
  if only_forward then call('ZADD', index, 'LT', due, id) else call('ZADD', index, due, id) end
end

local function post(to, body, dedupe, sender, cap, urgent)
  if dedupe ~= '' then
    local key = string.sub(dedupe, 2)
    local expiry = call('ZSCORE', P .. 'dedupe', key)
    if expiry and not passed(expiry) then return DUPLICATE end
    call('ZADD', P .. 'dedupe', now + DEDUPE_SECONDS, key)
  end
  local hash, items = P .. 'session:' .. to, P .. 'items:' .. to
  if cap ~= '' and is_full(items, sender, tonumber(cap)) then return FULL end
  local id = string.format('%d', call('HINCRBY', P .. 'meta', 'last-item', '1'))
  call('ZADD', items, id, id .. ' ' .. stamp .. ' ' .. sender)
  if call('HEXISTS', hash, 'token') == 1 then
    call('HSET', hash, id, body, 'arrived', '1')
  else
    call('HSET', hash, id, body)
    call('ZADD', P .. 'sessions', '0', to)
    local due = urgent == '1' and string.format('%.6f', now - URGENT_SECONDS) or stamp
    schedule(due_index(to), to, due, true)
  end
  return STORED
end

local function release(wake_at, waiting, queued_at)
  local index = due_index(session)
  local has_items = call('EXISTS', P .. 'items:' .. session) == 1
  local arrived = call('HDEL', own, 'arrived') == 1
  call('HDEL', own, 'token', 'number')
  if queued_at ~= '' and wake_at ~= '' then
    call('HSET', own, 'queued', '1')
    schedule(index .. QUEUE, session, queued_at)
  end
  if arrived or (has_items and waiting == '0') then return schedule(index, session, stamp) end
  if wake_at ~= '' then return schedule(index, session, wake_at) end
  call('ZREM', index, session)
  if has_items or call('EXISTS', P .. 'history:' .. session) == 1 then return end
  if call('HSTRLEN', own, 'state') > 0 then return end
  call('DEL', own)
  call('ZREM', P .. 'sessions', session)
end

-- Deletions go first, so that a full Redis still lets through the writes that free memory.
for scope in rows('erase', 1) do erase_scope(scope) end
for id in rows('consume', 1) do
  call('ZREMRANGEBYSCORE', P .. 'items:' .. session, id, id)
  call('HDEL', own, id)
end
if first.clear then call('UNLINK', P .. 'history:' .. session) end

for scope, key, action, value, lifetime in rows('puts', 7) do
  if action == 'set' then set_record(scope, key, value, lifetime) else delete_record(scope, key) end
end
for from = 1, #charged, KEYS_A_CALL do
  local fields = {}
  for i = from, math.min(from + KEYS_A_CALL - 1, #charged) do
    fields[#fields + 1] = charged[i]
    fields[#fields + 1] = string.format('%d', totals[charged[i]])
  end
  call('HSET', P .. 'counters', unpack(fields))
end
for key, expiry in pairs(started) do call('ZADD', P .. 'counter-expiry', expiry, key) end
local reply = {'ok', 0}
for to, body, dedupe, sender, cap, urgent in rows('posts', 6) do
  reply[#reply + 1] = post(to, body, dedupe, sender, cap, urgent)
end
for body in rows('history', 1) do call('RPUSH', P .. 'history:' .. session, body) end
if first.release then
  if first.fields then call('HSET', own, unpack(ARGV, first.fields, last.fields)) end
  release(rows('release', 3)())
elseif session then
  call('HSET', own, 'number', number, unpack(ARGV, first.fields or 1, last.fields or 0))
end

-- News for the other processes. The writer learns it from the reply, so it gets no echo:
-- its second value is 0 unless work is due sooner, and then how many processes there are.

if sooner or first.signals then
  local listeners = call('SMEMBERS', P .. 'listeners')
  if sooner then reply[2] = math.max(#listeners, 1) end
  for _, channel in ipairs(listeners) do
    if channel ~= ARGV[2] then
      local heard
      for topic, body in rows('signals', 2) do
        heard = redis.pcall('PUBLISH', channel, #topic .. ':' .. topic .. body)
      end
      if sooner then heard = redis.pcall('PUBLISH', channel, '') end
      if heard == 0 then redis.pcall('SREM', P .. 'listeners', channel) end
    end
  end
end
return reply
