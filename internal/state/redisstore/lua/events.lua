-- Returns the events of the log ARGV[1], oldest first.
local log, events = 'log:' .. ARGV[1], {}
if exists() then
  for n = number(log .. ':first'), number(log .. ':next') - 1 do
    events[#events + 1] = get(log .. ':' .. n)
  end
end
return events
