-- Appends to an output, which is cut into pages PREFIX..N and kept from PREFIX..'start' to PREFIX..'end'.
-- ARGV: the prefix, the page size, the cap, the field that counts what this writer has sent,
-- the offset of the bytes in all that it wrote, and the bytes.
if not exists() then return {} end
local prefix, size, cap = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local writer, offset, bytes = ARGV[4], tonumber(ARGV[5]), ARGV[6]
local received = number(writer)
if offset + #bytes <= received then return {} end
set(writer, offset + #bytes)

local old_start, old_end = number(prefix .. 'start'), number(prefix .. 'end')
local start, position = old_start, old_end
if offset > received then
  -- The writer skipped ahead, so what is here no longer joins on.
  position = position + offset - received
  start = position
end

local taken = math.max(received - offset, 0)
while taken < #bytes do
  local page, used = prefix .. math.floor(position / size), position % size
  local head, piece = get(page) or '', string.sub(bytes, taken + 1, taken + size - used)
  set(page, head .. string.rep(' ', used - #head) .. piece)
  position, taken = position + #piece, taken + #piece
end

start = math.max(start, position - cap)
for n = math.floor(old_start / size), math.min(math.floor(start / size) - 1, math.floor(old_end / size)) do
  unset(prefix .. n)
end
set(prefix .. 'start', start, prefix .. 'end', position)
return {}
