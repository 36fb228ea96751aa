// Limiter is guard's peer on Redis: a sliding window that the server decides in one Lua script.
// It holds no slot and records no result, so it gives way to the command once that is allowed.
//
// Usage: limiter ADDRESS KEY LIMIT MILLISECONDS COMMAND...
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"syscall"

	"github.com/redis/rueidis"
)

const script = `
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[2])
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[1]) then return 0 end
redis.call('ZADD', KEYS[1], now, ARGV[3])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return 1`

func main() {
	allowed, err := ask(os.Args[1], os.Args[2], os.Args[3], os.Args[4])
	if err == nil && !allowed {
		os.Exit(75)
	}
	if err == nil {
		err = syscall.Exec(os.Args[5], os.Args[5:], os.Environ())
	}
	fmt.Fprintln(os.Stderr, "limiter:", err)
	os.Exit(125)
}

func ask(address, key, limit, span string) (bool, error) {
	// The client's defaults suit a server, and would make a slow peer of a program that asks once.
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress:         []string{address},
		ForceSingleClient:   true,
		DisableCache:        true,
		ClientSetInfo:       rueidis.DisableClientSetInfo,
		PipelineMultiplex:   -1,
		RingScaleEachConn:   2,
		ReadBufferEachConn:  4096,
		WriteBufferEachConn: 4096,
	})
	if err != nil {
		return false, err
	}
	eval := client.B().Eval().Script(script).Numkeys(1).Key(key).Arg(limit, span, rand.Text()).Build()
	return client.Do(context.Background(), eval).AsBool()
}
