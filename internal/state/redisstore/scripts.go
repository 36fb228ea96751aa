package redisstore

import (
	_ "embed"
	"strconv"
	"strings"
	"time"
)

// Each script runs after recordScript, and says what it takes and returns. Those that take turns also need turnsScript.
var (
	//go:embed lua/record.lua
	recordScript string
	//go:embed lua/commit.lua
	commitScript string
	//go:embed lua/turns.lua
	turnsScript string
	//go:embed lua/indexes.lua
	indexesScript string
	//go:embed lua/renew.lua
	renewScript string
	//go:embed lua/events.lua
	eventsScript string
	//go:embed lua/append_output.lua
	appendOutputScript string
	//go:embed lua/read_output.lua
	readOutputScript string
	//go:embed lua/due.lua
	dueScript string
)

const (
	nowScript        = "return {micros}"
	listedScript     = "return redis.call('ZRANGEBYSCORE', KEYS[1], now, '+inf')"
	readScript       = "return snapshots('read', #KEYS)"
	remainingScript  = "return {tostring(math.max(lease_end(ARGV[1]) - now, 0))}"
	leaveTurnsScript = "for _, key in ipairs(KEYS) do record = key leave_turns(decode(ARGV[1]), {}, #KEYS) end return {}"
	editIndexScript  = "edit_index(KEYS[1], decode(ARGV[1])) return {'applied'}"
	releaseScript    = "if lease_end(ARGV[1]) > 0 then end_lease(ARGV[1], ARGV[2]) renew_expiry() end return {}"
)

// script sends the whole source. EVALSHA would save some kilobytes, but costs a round trip at each
// server that has restarted or taken over.
func script(body string, keys []string, arguments ...string) *serverCall {
	command := append([]string{"EVAL", compact(recordScript + body), strconv.Itoa(len(keys))}, keys...)
	return &serverCall{key: keys[0], command: append(command, arguments...)}
}

// compact drops comment lines and indentation. That keeps a commit within the 14 kB that a new TCP connection
// may send without waiting for an acknowledgement.
func compact(source string) string {
	var code strings.Builder
	code.Grow(len(source))
	for line := range strings.Lines(source) {
		line = strings.TrimLeft(line, " ")
		if !strings.HasPrefix(line, "--") {
			code.WriteString(line)
		}
	}
	return code.String()
}

// milliseconds rounds up, so that nothing expires early.
func milliseconds(duration time.Duration) int64 {
	if duration <= 0 {
		return 0
	}
	return (duration - 1).Milliseconds() + 1
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// integers parses fields of a reply.
func integers(fields ...string) ([]int64, error) {
	numbers := make([]int64, len(fields))
	for i, field := range fields {
		var err error
		if numbers[i], err = strconv.ParseInt(field, 10, 64); err != nil {
			return nil, errStrangeReply
		}
	}
	return numbers, nil
}
