-- Raises the format to this version. Returns 0 if an older replica is in the way.

if not is_readable() then return refusal() end
return try_upgrade() and 1 or 0
