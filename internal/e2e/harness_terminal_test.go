package e2e

import (
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/creack/pty"
)

// What a person types to have the terminal send a signal or end the input.
const (
	ctrlC         = "\x03"
	ctrlD         = "\x04"
	ctrlZ         = "\x1a"
	ctrlBackslash = "\x1c"
)

// shellPrompt is what interactiveBash shows when it is ready for a line.
const shellPrompt = "<ready> "

// terminal is a real pty, with the process that leads its session.
type terminal struct {
	*process
	master *os.File

	mutex sync.Mutex
	shown []byte
	// matched is how much of shown the calls of expect have passed.
	matched int
}

// onTerminal starts a program with a new controlling terminal, 24 by 120, as its stdin, stdout and stderr.
func (s *sandbox) onTerminal(program string, args ...string) *terminal {
	s.t.Helper()
	master, slave := s.openPty()
	cmd := s.with("TERM=xterm").command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr.Setctty = true
	tm := &terminal{process: s.launch(cmd), master: master}
	_ = slave.Close()
	s.t.Cleanup(func() {
		// Closing hangs up, and so ends the jobs that the leader left.
		_ = master.Close()
		if s.t.Failed() {
			s.t.Logf("the terminal showed %q", tm.screen())
		}
	})
	go tm.record()
	return tm
}

// openPty returns a master that Close can interrupt a Read of, which a blocking one is not.
func (s *sandbox) openPty() (master, slave *os.File) {
	s.t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	blocking, slave, err := pty.Open()
	must(s.t, err)
	defer blocking.Close()
	must(s.t, pty.Setsize(slave, &pty.Winsize{Rows: 24, Cols: 120}))
	fd, err := syscall.Dup(int(blocking.Fd()))
	must(s.t, err)
	syscall.CloseOnExec(fd)
	must(s.t, syscall.SetNonblock(fd, true))
	return os.NewFile(uintptr(fd), "pty"), slave
}

// interactiveBash starts a shell with job control, and returns at its first prompt.
func (s *sandbox) interactiveBash() *terminal {
	s.t.Helper()
	tm := s.with("PS1="+shellPrompt, "HISTFILE=/dev/null").onTerminal("bash", "--norc", "--noprofile", "--noediting", "-i")
	tm.expect(shellPrompt)
	return tm
}

func (tm *terminal) record() {
	buffer := make([]byte, 4096)
	for {
		n, err := tm.master.Read(buffer)
		tm.mutex.Lock()
		tm.shown = append(tm.shown, buffer[:n]...)
		tm.mutex.Unlock()
		if err != nil {
			return
		}
	}
}

// screen is all that the terminal has shown, with the echo of what was typed. Lines end in "\r\n".
func (tm *terminal) screen() string {
	tm.mutex.Lock()
	defer tm.mutex.Unlock()
	return string(tm.shown)
}

func (tm *terminal) types(keys string) {
	tm.t.Helper()
	_, err := tm.master.WriteString(keys)
	must(tm.t, err)
}

// expect waits for text to appear after the last text expected, and returns what came between the two.
func (tm *terminal) expect(text string) (before string) {
	tm.t.Helper()
	tm.s.until("the terminal shows "+text, func() (found bool) {
		before, _, found = strings.Cut(tm.screen()[tm.matched:], text)
		return found
	})
	tm.matched += len(before) + len(text)
	return before
}
