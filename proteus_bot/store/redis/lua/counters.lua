-- Arguments: keys.

local values = {}
for i = 2, #ARGV do values[i - 1] = get_counter(ARGV[i]) or 0 end
return values
