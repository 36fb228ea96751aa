-- Returns {start, bytes}: the rest of one page of output. ARGV: the page size and the offset wanted.
if not exists() then return {ARGV[2], ''} end
local size, start = tonumber(ARGV[1]), math.max(tonumber(ARGV[2]), number('output:start'))
return {string.format('%d', start), string.sub(get('output:' .. math.floor(start / size)) or '', start % size + 1)}
