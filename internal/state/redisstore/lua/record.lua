-- What all scripts share. KEYS[1] is a record's hash, and times are the server's, in milliseconds.
local record = KEYS[1]
local clock = redis.call('TIME')
local micros = clock[1] .. string.format('%06d', clock[2])
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function get(field) return redis.call('HGET', record, field) end
local function number(field) return tonumber(get(field)) or 0 end
local function set(...) redis.call('HSET', record, ...) end
local function unset(...) redis.call('HDEL', record, ...) end

-- The hash may outlast the record, for the sake of its receipts.
local function exists()
  local expires = get('expires')
  return expires == 'never' or (tonumber(expires) or 0) > now
end

-- Expiry changes the revision too. The last one is remembered for longer than any commit is valid.
local function revision() return (get('revision') or '') .. (exists() and '' or '-') end

local function expire_at(expires)
  if expires == 'never' then
    redis.call('PERSIST', record)
  else
    redis.call('PEXPIREAT', record, math.max(expires, number('receipts:end'), now + 1))
  end
  set('expires', expires)
end

-- 'leases' lists the ids, and 'lease:ID' is the time when one ends, a space, and its holder if any.
local function lease_ids() return cjson.decode(get('leases') or '[]') end

local function lease_end(id)
  local ends, holder = string.match(get('lease:' .. id) or '0 ', '^(%d+) (.*)$')
  return tonumber(ends), holder
end

-- A user who may not publish still frees the slot; waiters then find out by asking.
local function end_lease(id, channels)
  unset('lease:' .. id)
  redis.pcall('PUBLISH', channels .. id, '')
end

local function kept_from(time)
  local keep = number('keep')
  return keep < 0 and 'never' or time + keep
end

-- renew_expiry forgets dead leases, and has the record expire 'keep' after the last live one.
local function renew_expiry()
  local live, last = {}, now
  for _, id in ipairs(lease_ids()) do
    local ends = lease_end(id)
    if ends > now then
      live[#live + 1], last = id, math.max(last, ends)
    else
      unset('lease:' .. id)
    end
  end
  if #live > 0 then set('leases', cjson.encode(live)) else unset('leases') end
  expire_at(kept_from(last))
end

-- snapshot is {status, time, revision, '1' if there is data, data}, then the id and holder of each live lease.
local function snapshot(status)
  local data = exists() and get('data')
  local reply = {status, micros, revision(), data and '1' or '', data or ''}
  for _, id in ipairs(lease_ids()) do
    local ends, holder = lease_end(id)
    if ends > now then
      reply[#reply + 1] = id
      reply[#reply + 1] = holder
    end
  end
  return reply
end

