-- KEYS[1] is the due index. Returns the time, the first entry that is not due or '', then all that are.
local reply = {micros, redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. now, '+inf', 'LIMIT', 0, 1)[1] or ''}
for _, entry in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now)) do
  reply[#reply + 1] = entry
end
return reply
