-- Writes one entry of an export. Arguments: its kind, then its fields as transfer.py lists them.

local kind, id = ARGV[2], ARGV[3]

local function skip_ids(last)
  if tonumber(last) > tonumber(call('HGET', P .. 'meta', 'last-item') or 0) then
    call('HSET', P .. 'meta', 'last-item', last)
  end
end

if kind == 'record' then
  set_record(id, ARGV[4], ARGV[5], ARGV[6])
elseif kind == 'counter' then
  call('HSET', P .. 'counters', id, ARGV[4])
  call('ZADD', P .. 'counter-expiry', now + ARGV[5], id)
elseif kind == 'dedupe' then
  call('ZADD', P .. 'dedupe', now + ARGV[4], id)
elseif kind == 'sequence' then
  skip_ids(id)
else
  local hash = P .. 'session:' .. id
  local due, token, strikes, state, history_size = unpack(ARGV, 4, 8)
  call('ZADD', P .. 'sessions', '0', id)
  call('HSET', hash, 'state', state, 'strikes', strikes)
  if token ~= '' then call('HSET', hash, 'token', token) end
  if due ~= '' then call('ZADD', due_index(id), due, id) end
  for i = 9, 8 + history_size do call('RPUSH', P .. 'history:' .. id, ARGV[i]) end
  for i = 9 + history_size, #ARGV, 3 do
    call('ZADD', P .. 'items:' .. id, ARGV[i], ARGV[i + 1])
    call('HSET', hash, ARGV[i], ARGV[i + 2])
    skip_ids(ARGV[i])
  end
end
return 0
