-- Applies a change once. ARGV: the change as JSON, the record's data, the start of the channels' names.
-- Returns {'applied', '1' if the entered run is present}, or a snapshot whose status says why not.
local change = cjson.decode(ARGV[1])
local enter = change.enter

local function hold_lease() set('lease:' .. enter.id, (now + enter.length) .. ' ' .. enter.holder) end

-- The reply to an earlier copy was lost. The sender counts its lease from this copy.
if get('receipt:' .. change.token) then
  if not (enter and lease_end(enter.id) > now) then return {'applied', ''} end
  hold_lease()
  renew_expiry()
  return {'applied', '1'}
end
if now >= change.receipt_end then return snapshot('forgotten') end
if now >= change.deadline then return snapshot('late') end
if change.conditional and change.revision ~= revision() then return snapshot('conflict') end
if not change.conditional and not exists() then return {'applied', ''} end

-- A queue's items are the fields NAME:N, for N from NAME:first up to NAME:next.
local function push(queue, item)
  set(queue .. ':' .. (redis.call('HINCRBY', record, queue .. ':next', 1) - 1), item)
end

local function pop(queue)
  unset(queue .. ':' .. (redis.call('HINCRBY', record, queue .. ':first', 1) - 1))
end

local function leave_receipt()
  set('receipt:' .. change.token, change.receipt_end, 'receipts:end', math.max(change.receipt_end, number('receipts:end')))
  push('receipts', change.token)
  for _ = 1, 100 do
    local oldest = 'receipt:' .. get('receipts:' .. number('receipts:first'))
    if number(oldest) > now then break end
    unset(oldest)
    pop('receipts')
  end
end

-- Leases stay, so that a deletion never opens the way to a second holder.
local function wipe()
  for _, field in ipairs(redis.call('HKEYS', record)) do
    if not (string.find(field, '^receipt') or string.find(field, '^lease')) then unset(field) end
  end
end

-- An event is its count, the time of its last occurrence, its row and its data, with spaces between.
local function add_event(event)
  local log = 'log:' .. event.log
  local newest = log .. ':' .. (number(log .. ':next') - 1)
  local count, row, data = string.match(get(newest) or '', '^(%d+) %d+ (%S+) (.*)$')
  if row == event.row then
    set(newest, table.concat({count + 1, micros, row, data}, ' '))
    return
  end
  push(log, table.concat({1, micros, event.row, event.data}, ' '))
  if number(log .. ':next') - number(log .. ':first') > change.log_length then pop(log) end
end

-- A full server refuses a script only at its first write, and never for a removal. With removals
-- first, a run can still end there, and a refusal leaves nothing half done.
for _, id in ipairs(change.leave or {}) do end_lease(id, ARGV[3]) end
local damaged = change.set_aside and exists() and get('data')
if change.delete or not exists() then wipe() end
leave_receipt()

-- The copy lasts as long as the new data does, or a week if there is none.
if damaged then set('damaged', damaged, 'keep', 7 * 24 * 3600 * 1000) end
if change.keep then set('data', ARGV[2], 'keep', change.keep) end
for _, event in ipairs(change.events or {}) do add_event(event) end
if change.dequeue then redis.call('ZREM', KEYS[2], change.dequeue.member) end
if change.enqueue then redis.call('ZADD', KEYS[2], change.enqueue.due, change.enqueue.member) end
if enter then
  local ids = {enter.id}
  for _, id in ipairs(lease_ids()) do
    if id ~= enter.id then ids[#ids + 1] = id end
  end
  set('leases', cjson.encode(ids))
  hold_lease()
end
if change.conditional then set('revision', change.token) end
if change.keep or change.delete or change.leave or enter or not exists() then
  renew_expiry()
else
  expire_at(tonumber(get('expires')) or 'never')
end
return {'applied', enter and '1' or ''}
