-- The turns that callers take at a crowded record; turn.go explains them. 'turn' is the ticket whose turn
-- it is, a space, and when the turn lapses. 'turns' lists the tickets that wait, in order, and
-- 'turn-handovers' has the handovers of some of them, by name. 'turn-offered' is set if some were sent with the turn.
local function current_turn() return string.match(get('turn') or '', '^(%S+) (%d+)$') end

local function start_turn(turn, ticket) set('turn', ticket .. ' ' .. (now + turn.length)) end

-- A ticket is a name, the end of its caller's channel, and a secret, with dots between.
local function name_of(ticket) return string.match(ticket, '^(%w*)%.(%w*)') end

local function tell(turn, ticket, message)
  local name, listener = name_of(ticket)
  redis.pcall('PUBLISH', turn.channels .. listener, name .. ' ' .. message)
end

local function waiting_except(ticket)
  local others = {}
  for _, other in ipairs(cjson.decode(get('turns') or '[]')) do
    if other ~= ticket then others[#others + 1] = other end
  end
  return others
end

-- set_waiting stores the queue, and returns the handovers of those in it: a name, its data, the next name.
local function set_waiting(waiting, turn)
  local handovers, kept, listed = cjson.decode(get('turn-handovers') or '{}'), {}, {}
  handovers[name_of(turn.ticket)] = turn.handover
  for _, ticket in ipairs(next(handovers) and waiting or {}) do
    local name = name_of(ticket)
    if handovers[name] then kept[name], listed[#listed + 1], listed[#listed + 2] = handovers[name], name, handovers[name] end
  end
  set_json('turns', waiting)
  set_json('turn-handovers', kept)
  return listed
end

-- line_up puts a ticket among those that wait, in the place of the caller's own.
local function line_up(turn, ticket)
  local waiting = waiting_except(turn.ticket)
  waiting[#waiting + 1] = ticket
  table.sort(waiting)
  set_waiting(waiting, turn)
end

-- take_turn sends the caller who has the turn back to wait.
local function take_turn(turn)
  local first, lapses = current_turn()
  if first and first ~= turn.ticket and tonumber(lapses) <= now then
    -- Others may have died with the caller whose turn lapsed. The living queue up again, with the same tickets.
    for _, ticket in ipairs(waiting_except(turn.ticket)) do tell(turn, ticket, '') end
    set_waiting({}, turn)
  else
    line_up(turn, first ~= turn.ticket and first or nil)
  end
  start_turn(turn, turn.ticket)
end

-- next_in_turn is the position of the first ticket. But once a caller has passed handovers by, it is that of
-- the first ticket with one, since that caller may hold a slot for which the others are waiting.
local function next_in_turn(waiting, passed_by)
  local handovers = passed_by and cjson.decode(get('turn-handovers') or '{}') or {}
  for position, ticket in ipairs(next(handovers) and waiting or {}) do
    if handovers[name_of(ticket)] then return position end
  end
  return 1
end

-- leave_turns takes a ticket out, and those whose changes it has taken over. If it had the turn,
-- the next gets that, with the handovers of the rest, and snapshots of the caller's records, which are the first of KEYS.
local function leave_turns(turn, taken, count)
  local first = current_turn()
  if not first then return end
  local waiting = {}
  for _, ticket in ipairs(waiting_except(turn.ticket)) do
    if taken[name_of(ticket)] then tell(turn, ticket, 'taken') else waiting[#waiting + 1] = ticket end
  end
  if first ~= turn.ticket then return set_waiting(waiting, turn) end

  local heir = table.remove(waiting, next_in_turn(waiting, get('turn-offered') and not next(taken)))
  local handovers = set_waiting(waiting, turn)
  unset('turn', 'turn-offered')
  if not heir then return end
  start_turn(turn, heir)
  if #handovers > 0 then set('turn-offered', 1) end
  if not turn.share then return tell(turn, heir, '') end
  local keys = {record}
  for i = 1, count do
    if KEYS[i] ~= record then keys[#keys + 1] = KEYS[i] end
  end
  local fields = snapshots(heir, #keys, keys)
  for _, field in ipairs(handovers) do fields[#fields + 1] = field end
  tell(turn, heir, cjson.encode({keys = keys, fields = fields}))
end

-- queue_up gives a ticket the turn at all the caller's records, or else returns the one at which it waits.
local function queue_up(turn, count)
  local has_turn, waits_at
  for i = 1, count do
    record = KEYS[i]
    has_turn = has_turn or current_turn() == turn.ticket
  end
  for i = count, 1, -1 do
    record = KEYS[i]
    local first, lapses = current_turn()
    if first and first ~= turn.ticket and tonumber(lapses) > now and not (has_turn and turn.ticket < first) then waits_at = record end
  end
  for i = 1, count do
    record = KEYS[i]
    if record == waits_at then
      line_up(turn, turn.ticket)
    elseif waits_at then
      leave_turns(turn, {}, count)
    elseif get('expires') then
      -- A hash with no expiry is one that is gone, and must not come back for the sake of a turn.
      take_turn(turn)
    end
  end
  return waits_at
end
