-- Arguments: the lease's seconds, then each session and its token. Returns the lost ones' places.

local lost = {}
for i = 3, #ARGV, 2 do
  local session = ARGV[i]
  if call('HGET', P .. 'session:' .. session, 'token') == ARGV[i + 1] then
    call('ZADD', due_index(session), now + ARGV[2], session)
  else
    lost[#lost + 1] = (i - 3) / 2
  end
end
return lost
