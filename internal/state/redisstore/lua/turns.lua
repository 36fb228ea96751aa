-- The turns that callers take at a crowded record; turn.go explains them. 'turn' is the ticket whose turn
-- it is, a space, and when the turn lapses. 'turns' lists the tickets that wait, in order.
local function current_turn() return string.match(get('turn') or '', '^(%S+) (%d+)$') end

local function start_turn(turn, ticket) set('turn', ticket .. ' ' .. (now + turn.length)) end

local function waiting_except(ticket)
  local others = {}
  for _, other in ipairs(cjson.decode(get('turns') or '[]')) do
    if other ~= ticket then others[#others + 1] = other end
  end
  return others
end

-- A ticket is a name, the end of its caller's channel, and a secret, with dots between.
local function tell(turn, ticket, message)
  local name, listener = string.match(ticket, '^(%w*)%.(%w*)')
  redis.pcall('PUBLISH', turn.channels .. listener, name .. ' ' .. message)
end

-- queue_up gives a ticket the turn and returns true, or else has it wait.
local function queue_up(turn)
  local first, lapses = current_turn()
  local waiting = waiting_except(turn.ticket)
  if first and first ~= turn.ticket then
    if tonumber(lapses) > now then
      waiting[#waiting + 1] = turn.ticket
      table.sort(waiting)
      set_json('turns', waiting)
      return false
    end
    -- Others may have died with the caller whose turn lapsed. The living queue up again, with the same tickets.
    for _, ticket in ipairs(waiting) do tell(turn, ticket, '') end
    waiting = {}
  end
  set_json('turns', waiting)
  start_turn(turn, turn.ticket)
  return true
end

-- leave_turns takes a ticket out. If it had the turn, the next gets that, with a snapshot to decide on.
local function leave_turns(turn)
  local first = current_turn()
  if not first then return end
  local waiting = waiting_except(turn.ticket)
  if first == turn.ticket then
    local heir = table.remove(waiting, 1)
    unset('turn')
    if heir then
      start_turn(turn, heir)
      tell(turn, heir, turn.share and cjson.encode(snapshots(heir, 1)) or '')
    end
  end
  set_json('turns', waiting)
end

