-- Checks the format, and lists the caller's channel among the listeners. Argument: the channel.

if not is_readable() then return refusal() end
if not format or call('SISMEMBER', P .. 'listeners', ARGV[2]) == 0 then
  -- A deletion goes first, so that a bot can connect to a full Redis.
  call('SREM', P .. 'listeners', ARGV[2])
  call('SADD', P .. 'listeners', ARGV[2])
end
-- An older format stays: the caller may be a tool, which must not shut the running bot out.
if not format then try_upgrade() end
return 0
