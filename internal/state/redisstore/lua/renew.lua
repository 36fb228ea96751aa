-- Extends a live lease. ARGV: its id and length. Returns {} if it has ended, as its slot may be taken.
local ends, holder = lease_end(ARGV[1])
if ends <= now then return {} end
ends = now + tonumber(ARGV[2])
local expires = kept_from(ends)
-- This comes first, as a full server lets a script go on once it has changed an expiry.
if expires ~= 'never' then expire_at(math.max(expires, number('expires'))) end
set('lease:' .. ARGV[1], ends .. ' ' .. holder)
return {'applied'}
