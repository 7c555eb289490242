-- Checks the format, and lists the caller's channel among the listeners. Argument: the channel.

local format = call('HGET', P .. 'meta', 'format')
if format and tonumber(format) ~= FORMAT_VERSION then
  return redis.error_reply('FORMAT ' .. format)
end
if not format or call('SISMEMBER', P .. 'listeners', ARGV[2]) == 0 then
  -- A deletion goes first, so that a bot can connect to a full Redis.
  call('SREM', P .. 'listeners', ARGV[2])
  call('SADD', P .. 'listeners', ARGV[2])
  call('HSET', P .. 'meta', 'format', FORMAT_VERSION)
end
return 0
