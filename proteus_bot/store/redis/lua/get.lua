-- Arguments: a scope, then keys.

local values = {}
for i = 3, #ARGV do values[i - 2] = get_record(ARGV[2], ARGV[i]) end
return values
