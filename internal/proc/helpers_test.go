package proc

import (
	"bufio"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
)

// quietSignals is a subscription that gets only what the test puts in it.
func quietSignals(queued ...syscall.Signal) *Signals {
	s := &Signals{received: make(chan os.Signal, 32), ready: make(chan struct{})}
	close(s.ready)
	for _, sig := range queued {
		s.received <- sig
	}
	return s
}

func pipe(t testing.TB) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return reader, writer
}

// script is a running shell script. It has the test's lines on stdin, and its stderr unless a relay takes that.
type script struct {
	*Child
	stdin  *os.File
	stderr *bufio.Reader
}

func startScript(t testing.TB, text string, setup Setup) script {
	t.Helper()
	input, stdin := pipe(t)
	stderr, output := pipe(t)
	setup.Env, setup.Streams = os.Environ(), [3]*os.File{input, nil, output}
	if setup.Signals == nil {
		setup.Signals = quietSignals()
	}
	child, err := Start(Program{Path: shell, Args: []string{"sh", "-c", text}}, setup)
	if err != nil {
		t.Fatal(err)
	}
	_ = output.Close()
	return script{child, stdin, bufio.NewReader(stderr)}
}

func (s script) line(t *testing.T) string {
	t.Helper()
	line, err := s.stderr.ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSuffix(line, "\n")
}

// process reads a pid that the script prints.
func (s script) process(t *testing.T) pid.Identity {
	t.Helper()
	number, err := strconv.Atoi(s.line(t))
	if err != nil {
		t.Fatal(err)
	}
	return pid.Of(number)
}

func until(t *testing.T, event string, happened func() bool) {
	t.Helper()
	for began := time.Now(); !happened(); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("gave up waiting until %s", event)
		}
	}
}
