-- Reads one piece of an export. Arguments: its kind, then its name or the keys wanted.

local kind, found = ARGV[2], {}
if kind == 'session' then
  local id = ARGV[3]
  return {
    stamp,
    call('ZSCORE', due_index(id), id),
    call('HGETALL', P .. 'session:' .. id),
    call('LRANGE', P .. 'history:' .. id, '0', '-1'),
    call('ZRANGE', P .. 'items:' .. id, '0', '-1'),
  }
end

local expiries, values = P .. ARGV[3], ARGV[4] ~= '' and P .. ARGV[4]
for i = 5, #ARGV do
  local expiry = call('ZSCORE', expiries, ARGV[i])
  local value = expiry
  if values then value = call('HGET', values, ARGV[i]) end
  if value and not passed(expiry) then
    found[#found + 1] = {ARGV[i], value, expiry and string.format('%.6f', expiry - now)}
  end
end
return found
