-- Arguments: a scope, the range command, its two bounds, and a limit.

local scope, command, from, to, limit = ARGV[2], ARGV[3], ARGV[4], ARGV[5], tonumber(ARGV[6])
local found = {}
while #found < limit do
  local keys = call(command, P .. 'keys:' .. scope, from, to, 'LIMIT', '0', limit - #found)
  if #keys == 0 then break end
  for _, key in ipairs(keys) do
    local value = get_record(scope, key)
    if value then found[#found + 1] = {key, value} end
  end
  from = '(' .. keys[#keys]
end
return found
