-- Runs the EVAL on descriptor 3, with a server on stdin and stdout. Writes to stderr an EVAL that echoes the result.
local function receive(from)
  local kind, rest = string.match(from:read('l'), '^(.)(.*)\r$')
  if kind == '-' then error(rest) end
  if kind == '+' then return {ok = rest} end
  local count = math.tointeger(tonumber(rest))
  if kind == ':' then return count end
  if count < 0 then return false end
  if kind == '$' then return string.sub(from:read(count + 2), 1, count) end
  local items = {}
  for i = 1, count do items[i] = receive(from) end
  return items
end

-- A float goes out as Lua 5.4 writes it, such as 1.0.
local function send(to, words)
  local parts = {'*' .. #words .. '\r\n'}
  for i, word in ipairs(words) do parts[i + 1] = '$' .. #tostring(word) .. '\r\n' .. tostring(word) .. '\r\n' end
  to:write(table.concat(parts)):flush()
end

local function call(...)
  send(io.stdout, {...})
  return receive(io.stdin)
end

local eval = receive(io.open('/dev/fd/3'))
local keys_end = 3 + tonumber(eval[3])
KEYS, ARGV = table.move(eval, 4, keys_end, 1, {}), table.move(eval, keys_end + 1, #eval, 1, {})
cjson, redis = require('cjson'), {call = call, pcall = function(...) return select(2, pcall(call, ...)) end}

local succeeded, result = pcall(assert(load(eval[2], 'script')))
if succeeded then
  send(io.stderr, table.move(result, 1, #result, 4, {'EVAL', 'return ARGV', 0}))
else
  send(io.stderr, {'EVAL', 'return redis.error_reply(ARGV[1])', 0, 'ERR ' .. result})
end
