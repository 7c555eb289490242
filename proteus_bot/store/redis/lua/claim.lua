-- Arguments: a token's stem, the lease's seconds, the stems of claims that got no reply, then each
-- lane and its room.

if not is_readable() then return refusal() end
-- Nothing announces that the last older replica has left, so the caller asks again in a second.
if not try_upgrade() then return {stamp, string.format('%.6f', now + 1), {}} end

local expiry, leases, next_due = now + ARGV[3], {}, false

local function is_unanswered(token)
  local stem = token and string.match(token, '^(.+)%.%d+$')
  return stem and string.find(ARGV[4], '<' .. stem .. '>', 1, true)
end

local function lease(session)
  local hash, token = P .. 'session:' .. session, ARGV[2] .. '.' .. #leases
  local before = call('HMGET', hash, 'state', 'strikes', 'token', 'queued')
  -- Lost again, it waits out its lease: a reply too long to arrive would sink every claim.
  if is_unanswered(before[3]) then token = token .. '!' end
  call('ZADD', due_index(session), expiry, session)
  if before[4] then
    call('ZREM', due_index(session) .. QUEUE, session)
    call('HDEL', hash, 'queued')
  end
  call('HSET', hash, 'token', token)
  if before[3] then call('HDEL', hash, 'number', 'arrived') end
  local labels, bodies = mail_of(session)
  local history = call('LRANGE', P .. 'history:' .. session, '0', '-1')
  return {session, token, before[1], before[2], before[3], history, labels, bodies}
end

-- Such a claim may have run all the same, and nobody holds what it leased. That goes first, since
-- another replica would take it for the work of one that has died.
local function free_unanswered(index)
  for _, session in ipairs(call('ZRANGEBYSCORE', index, stamp, expiry)) do
    if is_unanswered(call('HGET', P .. 'session:' .. session, 'token')) then
      call('ZADD', index, now - URGENT_SECONDS, session)
    end
  end
end

for i = 5, #ARGV, 2 do
  local index = P .. 'due:' .. ARGV[i]
  if ARGV[4] ~= '' then free_unanswered(index) end
  local front = earliest(index)
  if passed(front) then
    local due = call('ZRANGEBYSCORE', index, '-inf', stamp, 'LIMIT', '0', ARGV[i + 1])
    for _, session in ipairs(due) do leases[#leases + 1] = lease(session) end
    front = earliest(index)
  end
  if front and (not next_due or tonumber(front) < tonumber(next_due)) then next_due = front end
end
return {stamp, next_due, leases}
