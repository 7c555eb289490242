-- Arguments: each throttle's key, interval and patience.
-- Returns whether it is granted, and the wait.

-- The gate with no name tells when the last booking was made. If the clock has been set back since,
-- they are all stale.
local CLOCK, CLOCK_SECONDS = '', 60
if (call('ZSCORE', P .. 'gates', CLOCK) or now) - now > CLOCK_SECONDS + 1 then
  call('DEL', P .. 'gates')
end

local wait, refusal = 0, nil
for i = 2, #ARGV, 3 do
  local own = math.max(0, (call('ZSCORE', P .. 'gates', ARGV[i]) or now) - now)
  wait = math.max(wait, own)
  if own > tonumber(ARGV[i + 2]) then refusal = math.max(refusal or 0, own) end
end
if refusal then return {0, string.format('%.6f', refusal)} end
for i = 2, #ARGV, 3 do call('ZADD', P .. 'gates', now + wait + ARGV[i + 1], ARGV[i]) end
call('ZADD', P .. 'gates', now + CLOCK_SECONDS, CLOCK)
return {1, string.format('%.6f', wait)}
