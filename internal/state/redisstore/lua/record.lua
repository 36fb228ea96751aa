-- What all scripts share. Times are the server's, in milliseconds.
local clock = redis.call('TIME')
local micros = clock[1] .. string.format('%06d', clock[2])
local now = tonumber(clock[1]) * 1000 + math.floor(clock[2] / 1000)

-- Some servers have Lua 5.4, which writes a float as 1.0 where 5.1 writes 1. JSON and division give floats, and math.floor an integer.
local function floored(value)
  if type(value) == 'table' then
    for name, item in pairs(value) do value[name] = floored(item) end
  end
  return type(value) == 'number' and math.floor(value) or value
end
local function decode(json) return floored(cjson.decode(json)) end

-- record is the hash on which the functions below act. A script with several sets it to each in turn.
local record = KEYS[1]

local function get(field) return redis.call('HGET', record, field) end
local function number(field) return tonumber(get(field)) or 0 end
local function set(...) redis.call('HSET', record, ...) end
local function unset(...) redis.call('HDEL', record, ...) end

-- The hash may outlast the record, to keep its receipts.
local function exists()
  local expires = get('expires')
  return expires == 'never' or (tonumber(expires) or 0) > now
end

-- Expiry changes the revision too, so that a commit cannot build on data that has expired since it was read.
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

-- The notes of all leases share one field.
local function lease_notes() return cjson.decode(get('lease-notes') or '{}') end

local function set_json(field, items)
  if next(items) then set(field, cjson.encode(items)) else unset(field) end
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
  local live, last, notes, live_notes = {}, now, lease_notes(), {}
  for _, id in ipairs(lease_ids()) do
    local ends = lease_end(id)
    if ends > now then
      live[#live + 1], live_notes[id], last = id, notes[id], math.max(last, ends)
    else
      unset('lease:' .. id)
    end
  end
  set_json('leases', live)
  if next(notes) then set_json('lease-notes', live_notes) end
  expire_at(kept_from(last))
end

-- snapshots describes the first records of keys, or of KEYS: {status, time}, and then for each its revision, '1' if it
-- has data, the data, the tallies, the number of live leases, and the id, holder and note of each of those.
local function snapshots(status, count, keys)
  local reply = {status, micros}
  local function add(...)
    for _, field in ipairs({...}) do reply[#reply + 1] = field end
  end
  for i = 1, count do
    record = (keys or KEYS)[i]
    local data, notes = exists() and get('data'), lease_notes()
    add(revision(), data and '1' or '', data or '', data and get('tallies') or '', '')
    local header = #reply
    for _, id in ipairs(lease_ids()) do
      local ends, holder = lease_end(id)
      if ends > now then add(id, holder, notes[id] or '') end
    end
    reply[header] = tostring(math.floor((#reply - header) / 3))
  end
  return reply
end

