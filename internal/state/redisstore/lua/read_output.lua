-- Returns {start, bytes}: the rest of one page of an output. ARGV: its prefix, the page size and the offset wanted.
if not exists() then return {ARGV[3], ''} end
local prefix, size = ARGV[1], tonumber(ARGV[2])
local start = math.max(tonumber(ARGV[3]), number(prefix .. 'start'))
return {string.format('%d', start), string.sub(get(prefix .. math.floor(start / size)) or '', start % size + 1)}
