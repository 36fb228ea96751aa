package redistest

import (
	"cmp"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

const (
	logName = "log"
	// reaperScript waits for the end of its input, which comes when this process dies, however it dies.
	reaperScript = `trap '' INT TERM HUP QUIT; read -r _; kill -9 "$1"; rm -rf "$2"`
)

// ProgramVariable names another server program to test against, such as valkey-server or a path.
const ProgramVariable = "GUARD_TEST_REDIS_SERVER"

func program() string { return cmp.Or(os.Getenv(ProgramVariable), "redis-server") }

// process is a running redis-server.
type process struct {
	server *exec.Cmd
	done   chan struct{}
}

func launch(dir string, arguments []string) (*process, error) {
	log, err := os.Create(filepath.Join(dir, logName))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p := &process{server: exec.Command(program(), arguments...), done: make(chan struct{})}
	p.server.Stdout, p.server.Stderr = log, log
	// Linux shares the CPU out by session first, so a crowd of callers cannot starve a server that has its own.
	p.server.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := p.server.Start(); err != nil {
		return nil, err
	}
	reaper := exec.Command("/bin/sh", "-c", reaperScript, "reaper", strconv.Itoa(p.server.Process.Pid), dir)
	// The command holds the pipe open until its Wait.
	if _, err = reaper.StdinPipe(); err == nil {
		err = reaper.Start()
	}
	if err != nil {
		return nil, errors.Join(err, p.server.Process.Kill(), p.server.Wait())
	}
	go func() {
		defer close(p.done)
		_ = p.server.Wait()
		// The pid may now be reused, so the reaper must never fire.
		_ = reaper.Process.Kill()
		_ = reaper.Wait()
	}()
	return p, nil
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) signal(signal syscall.Signal) { _ = p.server.Process.Signal(signal) }

func (p *process) end(signal syscall.Signal) {
	if p != nil {
		p.signal(signal)
		p.signal(syscall.SIGCONT)
		<-p.done
	}
}

// Ports come from below the ephemeral range, where no client takes that of a stopped server.
// A cluster node also needs its port plus busOffset. Neither range holds a port that Redis uses by default.
const (
	firstPort = 10000
	portCount = 6000
	busOffset = 10000
)

var portsGiven sync.Map

func freePort() (int, error) {
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		if _, given := portsGiven.LoadOrStore(port, true); !given && isFree(port) && isFree(port+busOffset) {
			return port, nil
		}
	}
	return 0, errors.New("no free loopback port")
}

func isFree(port int) bool {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	return err == nil && listener.Close() == nil
}

func closeAll(closers ...io.Closer) {
	for _, closer := range closers {
		_ = closer.Close()
	}
}
