-- Applies a change to each of some records: all or none, and once.
-- KEYS: the records, then an index for each edit of one.
-- ARGV: the commit as JSON, the start of the channels' names, then each record's data.
-- Returns {'applied', '1' if every run that entered is present}, or {'queued', whose turn it is, at which key} if the sender
-- must wait, or else snapshots whose status says why nothing was applied.
local commit = decode(ARGV[1])
local changes, turn = commit.changes, commit.turn

-- any visits the records until the visitor returns true, and tells whether it did.
local function any(visit)
  for i, change in ipairs(changes) do
    record = KEYS[i]
    if visit(change, ARGV[2 + i]) then return true end
  end
end
local each = any

-- A full server refuses a script only at its first write, and never for a removal, even of nothing.
local function pass_full_server() unset('nothing') end

local function keep_expiry() expire_at(get('expires') == 'never' and 'never' or number('expires')) end

local function hold_lease(enter) set('lease:' .. enter.id, (now + enter.length) .. ' ' .. enter.holder) end

-- A queue's items are the fields NAME:N, for N from NAME:first up to NAME:next.
local function push(queue, item)
  set(queue .. ':' .. (redis.call('HINCRBY', record, queue .. ':next', 1) - 1), item)
end

local function pop(queue)
  unset(queue .. ':' .. (redis.call('HINCRBY', record, queue .. ':first', 1) - 1))
end

local function leave_receipt(token)
  set('receipt:' .. token, commit.receipt_end, 'receipts:end', math.max(commit.receipt_end, number('receipts:end')))
  push('receipts', token)
  for _ = 1, 100 do
    local oldest = 'receipt:' .. get('receipts:' .. number('receipts:first'))
    if number(oldest) > now then break end
    unset(oldest)
    pop('receipts')
  end
end

-- A receipt means that an earlier copy was applied, and its reply lost.
if any(function() return get('receipt:' .. commit.token) end) then
  if any(function(change) return change.enter and lease_end(change.enter.id) <= now end) then return {'applied', ''} end
  each(function(change)
    if not change.enter then return end
    -- The sender counts its lease from this copy.
    hold_lease(change.enter)
    renew_expiry()
  end)
  return {'applied', '1'}
end
record = KEYS[1]
if turn and turn.handover and get('receipt-taken:' .. name_of(turn.ticket)) then return {'applied', '1'} end
if now >= commit.receipt_end then return snapshots('forgotten', #changes) end
if now >= commit.deadline then return snapshots('late', #changes) end

local function is_anothers_turn() return (current_turn() or turn.ticket) ~= turn.ticket end

if commit.conditional then
  local conflict, refusal = any(function(change) return change.revision ~= revision() end), commit.token .. '-refused'
  local must_wait = turn and any(is_anothers_turn)
  record = KEYS[1]
  if conflict or must_wait or get('receipt:' .. refusal) then
    pass_full_server()
    -- The sender will decide again, so a copy of this commit that comes later must be refused too.
    -- After a conflict, its revision sees to that.
    if not conflict then
      leave_receipt(refusal)
      keep_expiry()
    end
    record = turn and queue_up(turn, #changes)
    if record then return {'queued', get('turn'), record} end
    return snapshots('conflict', #changes)
  end
end

-- unset_where deletes the fields that start with one of the prefixes, or else those that start with none.
local function unset_where(prefixes, wanted)
  for _, field in ipairs(redis.call('HKEYS', record)) do
    local found = false
    for _, prefix in ipairs(prefixes) do found = found or string.sub(field, 1, #prefix) == prefix end
    if found == wanted then unset(field) end
  end
end

local function add_tally(name)
  local tallies = decode(get('tallies') or '{}')
  tallies[name] = (tallies[name] or 0) + 1
  set_json('tallies', tallies)
end

-- An event is its count, the time of its last occurrence, its row and its data, with spaces between.
local function add_event(event)
  if event.tally then add_tally(event.tally) end
  local log = 'log:' .. event.log
  local newest = log .. ':' .. (number(log .. ':next') - 1)
  local count, row, data = string.match(get(newest) or '', '^(%d+) %d+ (%S+) (.*)$')
  if row == event.row then
    set(newest, table.concat({count + 1, micros, row, data}, ' '))
    return
  end
  push(log, table.concat({1, micros, event.row, event.data}, ' '))
  if number(log .. ':next') - number(log .. ':first') > commit.log_length then pop(log) end
end

local function add_lease(enter)
  local ids, notes = {enter.id}, lease_notes()
  for _, id in ipairs(lease_ids()) do
    if id ~= enter.id then ids[#ids + 1] = id end
  end
  notes[enter.id] = enter.note
  set_json('leases', ids)
  set_json('lease-notes', notes)
  hold_lease(enter)
end

local function apply(change, data)
  if not (change.conditional or change.events and exists()) then return end
  local damaged = change.set_aside and exists() and get('data')
  -- Leases stay, so that a deletion never opens the way to a second holder.
  if change.delete or not exists() then unset_where({'receipt', 'lease', 'turn'}, false) end
  if change.drop then unset_where(change.drop, true) end
  leave_receipt(commit.token)

  -- Damaged data is kept as long as the new data, or for a week if there is none.
  if damaged then set('damaged', damaged, 'keep', 7 * 24 * 3600 * 1000) end
  if change.keep then set('data', data, 'keep', change.keep) end
  for _, event in ipairs(change.events or {}) do add_event(event) end
  if change.enter then add_lease(change.enter) end
  if change.conditional then set('revision', commit.token) end
  if change.keep or change.delete or change.leave or change.enter or not exists() then
    renew_expiry()
  else
    keep_expiry()
  end
end

-- The receipts of handovers are kept by number and not by time, as their callers may be slow to ask.
local function take_over(names)
  local taken = {}
  for _, name in ipairs(names) do
    taken[name] = true
    set('receipt-taken:' .. name, 1)
    push('receipts-taken', name)
    if number('receipts-taken:next') - number('receipts-taken:first') > commit.log_length then
      unset('receipt-taken:' .. get('receipts-taken:' .. number('receipts-taken:first')))
      pop('receipts-taken')
    end
  end
  return taken
end

-- Removals come first, so that a run can still end on a full server, and a refusal leaves nothing half done.
each(function(change)
  if change.urgent then pass_full_server() end
  for _, id in ipairs(change.leave or {}) do end_lease(id, ARGV[2]) end
end)
each(apply)
for i, edit in ipairs(commit.indexes or {}) do edit_index(KEYS[#changes + i], edit) end
if turn then each(function(change) leave_turns(turn, take_over(change.take_over or {}), #changes) end) end
return {'applied', '1'}
