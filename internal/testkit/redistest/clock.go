package redistest

import (
	"fmt"
	"time"
)

// ShiftClock makes the server's clock seem that many whole seconds ahead to the scripts of later
// connections, and so this host's clock that far behind. It does not work with TLS.
func (p *Proxy) ShiftClock(shift time.Duration) {
	p.locked(func() {
		p.rewrite = func(eval []string) []string {
			eval[1] = fmt.Sprintf(shiftedRedis, shift/time.Second) + eval[1]
			return eval
		}
	})
}

// shiftedRedis goes before a script, and stands in for its redis table.
const shiftedRedis = `local real, shift = redis, %d
local redis = {pcall = real.pcall, call = function(command, ...)
  if command == 'PEXPIREAT' then
    local key, at = ...
    return real.call(command, key, at - shift * 1000)
  end
  local reply = real.call(command, ...)
  if command == 'TIME' then reply[1] = tostring(reply[1] + shift) end
  return reply
end}
`
