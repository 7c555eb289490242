-- Arguments: each throttle's key, interval and patience.
-- Returns whether it is granted, and the wait.

local wait, refusal = 0, nil
for i = 2, #ARGV, 3 do
  local own = math.max(0, (call('ZSCORE', P .. 'gates', ARGV[i]) or now) - now)
  wait = math.max(wait, own)
  if own > tonumber(ARGV[i + 2]) then refusal = math.max(refusal or 0, own) end
end
if refusal then return {0, string.format('%.6f', refusal)} end
for i = 2, #ARGV, 3 do call('ZADD', P .. 'gates', now + wait + ARGV[i + 1], ARGV[i]) end
return {1, string.format('%.6f', wait)}
