-- Returns the record's snapshot, and then its events, each after its log's name and a space.
-- ARGV: the earliest time in microseconds, the most events to return, and the names of the logs.
-- If there are more than that, the snapshot's status is 'more'.
local since, room = tonumber(ARGV[1]), tonumber(ARGV[2])
local reply = snapshots('read', 1)

-- A damaged event has no time, and must not hide those before it.
local function may_be_recent(event) return (tonumber(string.match(event or '', '^%d+ (%d+)')) or since) >= since end

for i = 3, #ARGV do
  local log = 'log:' .. ARGV[i] .. ':'
  local newest = number(log .. 'next') - 1
  if exists() and may_be_recent(get(log .. newest)) then
    for n = number(log .. 'first'), newest do
      local event = get(log .. n)
      if event and may_be_recent(event) then
        if room == 0 then return snapshots('more', 1) end
        reply[#reply + 1], room = ARGV[i] .. ' ' .. event, room - 1
      end
    end
  end
end
return reply
