-- Changes one member of the due index or of a list.
local function edit_index(index, edit)
  if edit.remove then return redis.call('ZREM', index, edit.member) end
  redis.call('ZADD', index, edit.due or edit.keep and now + edit.keep or '+inf', edit.member)
  if not edit.keep then return end
  -- A record expires by itself, so its place on a list must too.
  for _, old in ipairs(redis.call('ZRANGEBYSCORE', index, '-inf', '(' .. now, 'LIMIT', 0, 16)) do redis.call('ZREM', index, old) end
  redis.call('PEXPIREAT', index, now + edit.keep)
end
