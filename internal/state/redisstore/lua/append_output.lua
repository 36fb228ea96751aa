-- Appends to a job's output, which is cut into pages 'output:N' and kept from 'output:start' to 'output:end'.
-- ARGV: the page size, the cap, the writer's id, the offset of the bytes in all that it wrote, the bytes.
if not exists() then return {} end
local size, cap, writer, offset, bytes = tonumber(ARGV[1]), tonumber(ARGV[2]), 'writer:' .. ARGV[3], tonumber(ARGV[4]), ARGV[5]
local received = number(writer)
if offset + #bytes <= received then return {} end
set(writer, offset + #bytes)

local old_start, old_end = number('output:start'), number('output:end')
local start, position = old_start, old_end
if offset > received then
  -- The writer skipped ahead, so what is here no longer joins on.
  position = position + offset - received
  start = position
else
  bytes = string.sub(bytes, received - offset + 1)
end

while #bytes > 0 do
  local page, used = 'output:' .. math.floor(position / size), position % size
  local head, piece = get(page) or '', string.sub(bytes, 1, size - used)
  set(page, head .. string.rep(' ', used - #head) .. piece)
  position, bytes = position + #piece, string.sub(bytes, #piece + 1)
end

start = math.max(start, position - cap)
for n = math.floor(old_start / size), math.min(math.floor(start / size) - 1, math.floor(old_end / size)) do
  unset('output:' .. n)
end
set('output:start', start, 'output:end', position)
return {}
