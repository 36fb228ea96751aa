package redistest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"time"
)

// ShiftClock makes the server's clock seem that many whole seconds ahead to the scripts of later
// connections, and so this host's clock that far behind. It does not work with TLS.
func (p *Proxy) ShiftClock(shift time.Duration) { p.locked(func() { p.shift = shift }) }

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

// clockShifter reads a client's commands with the source of each script amended.
type clockShifter struct {
	client  *bufio.Reader
	prelude []byte
	amended bytes.Buffer
}

func newClockShifter(client io.Reader, shift time.Duration) *clockShifter {
	return &clockShifter{client: bufio.NewReader(client), prelude: fmt.Appendf(nil, shiftedRedis, shift/time.Second)}
}

func (c *clockShifter) Read(buffer []byte) (int, error) {
	if c.amended.Len() == 0 {
		if err := c.amendCommand(); err != nil {
			return 0, err
		}
	}
	return c.amended.Read(buffer)
}

func (c *clockShifter) amendCommand() error {
	var words, length int
	if _, err := fmt.Fscanf(c.client, "*%d\n", &words); err != nil {
		return err
	}
	fmt.Fprintf(&c.amended, "*%d\r\n", words)
	isScript := false
	for i := range words {
		if _, err := fmt.Fscanf(c.client, "$%d\n", &length); err != nil {
			return err
		}
		word := make([]byte, length+len("\r\n"))
		if _, err := io.ReadFull(c.client, word); err != nil {
			return err
		}
		var prelude []byte
		if isScript {
			prelude = c.prelude
		}
		fmt.Fprintf(&c.amended, "$%d\r\n%s%s", len(prelude)+length, prelude, word)
		isScript = i == 0 && string(word) == "EVAL\r\n"
	}
	return nil
}
