-- Arguments: keys.

local keys, values = {}, {}
for i = 2, #ARGV do keys[i - 1] = ARGV[i] end
local alive = get_counters(keys)
for i, key in ipairs(keys) do values[i] = alive[key] or 0 end
return values
