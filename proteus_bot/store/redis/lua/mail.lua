-- The labels and the bodies of a session's oldest items.
local function mail_of(session)
  local hash = P .. 'session:' .. session
  local labels, bodies = call('ZRANGE', P .. 'items:' .. session, '0', CLAIM_ITEMS - 1), {}
  for i, label in ipairs(labels) do bodies[i] = call('HGET', hash, string.match(label, '^%d+')) end
  return labels, bodies
end
