package redistest

import (
	"bufio"
	"bytes"
	_ "embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
)

//go:embed lua54.lua
var lua54Driver string

// NewLua54Proxy stands in for a server with Lua 5.4, such as Dragonfly. It runs each script in lua5.4, against the real server.
func NewLua54Proxy(t testing.TB, server *Server) *Proxy {
	t.Helper()
	if err := exec.Command("lua5.4", "-l", "cjson", "-e", "").Run(); err != nil {
		t.Skip("lua5.4 with cjson is not installed (Debian: apt install lua5.4 lua-cjson)")
	}
	var oneAtATime sync.Mutex
	p := NewProxy(t, server)
	p.locked(func() {
		p.rewrite = func(eval []string) []string {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
			echo, err := runInLua54(server, eval)
			if err != nil {
				return []string{"EVAL", "return redis.error_reply(ARGV[1])", "0", "ERR lua5.4: " + err.Error()}
			}
			return echo
		}
	})
	return p
}

// runInLua54 returns a command to which the server's reply is the script's result.
func runInLua54(server *Server, eval []string) ([]string, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: server.Socket()})
	if err != nil {
		return nil, err
	}
	socket, err := conn.File()
	if closeAll(conn); err != nil {
		return nil, err
	}
	defer closeAll(socket)
	if err := syscall.SetNonblock(int(socket.Fd()), false); err != nil {
		return nil, err
	}
	var result bytes.Buffer
	lua := exec.Command("lua5.4", "-e", "\n"+lua54Driver)
	lua.Stdin, lua.Stdout, lua.Stderr = socket, socket, &result
	request, feed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(request)
	go func() {
		_, _ = feed.Write(encodeCommand(eval))
		closeAll(feed)
	}()
	lua.ExtraFiles = []*os.File{request}
	if err := lua.Run(); err != nil {
		return nil, fmt.Errorf("%w: %q", err, &result)
	}
	return readCommand(bufio.NewReader(&result))
}
