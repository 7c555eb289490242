-- Argument: a session.

local session = ARGV[2]
local labels, bodies = mail_of(session)
local history = call('LRANGE', P .. 'history:' .. session, '0', '-1')
return {call('HGET', P .. 'session:' .. session, 'state'), history, labels, bodies}
