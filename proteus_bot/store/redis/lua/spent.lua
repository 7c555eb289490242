-- Argument: a dedupe key.

local expiry = call('ZSCORE', P .. 'dedupe', ARGV[2])
return (expiry and not passed(expiry)) and 1 or 0
