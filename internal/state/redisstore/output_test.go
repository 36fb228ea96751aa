package redisstore

import (
	"bytes"
	"os"
	"syscall"
	"testing"

	"guard/internal/state"
)

func openOutput(t *testing.T, s *Store) (*os.File, func() error) {
	t.Helper()
	_, err := s.Update(state.Ref{Kind: state.Jobs, Name: "j"}, increment)
	must(t, err)
	file, finish, err := s.OpenOutput("j")
	must(t, err)
	return file, finish
}

func awaitOutput(t *testing.T, s *Store, want string) {
	t.Helper()
	await(t, "the output is "+want, func() bool {
		got, _, err := s.ReadOutput("j", 0)
		must(t, err)
		return string(got) == want
	})
}

func write(t *testing.T, file *os.File, text string) {
	t.Helper()
	_, err := file.WriteString(text)
	must(t, err)
}

func TestOutputIsShippedOnce(t *testing.T) {
	t.Parallel()
	_, proxy := newProxied(t)
	s := open(t, proxy.URL(), longLease)
	file, finish := openOutput(t, s)
	info, err := file.Stat()
	must(t, err)
	if links := info.Sys().(*syscall.Stat_t).Nlink; links != 0 || info.Mode().Perm() != 0o600 {
		t.Errorf("the file has %d names and mode %v", links, info.Mode())
	}

	lost := proxy.DropReply("<one>")
	write(t, file, "<one>")
	receive(t, "the loss", lost)
	awaitOutput(t, s, "<one>")
	write(t, file, "2")
	must(t, file.Close())
	must(t, finish())
	awaitOutput(t, s, "<one>2")
}

func TestOutputIsCapped(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	s := open(t, server.URL(), longLease)
	for range 4 {
		file, finish := openOutput(t, s)
		write(t, file, string(bytes.Repeat([]byte("x"), 3*outputCap/2)))
		must(t, finish())
	}
	_, start, err := s.ReadOutput("j", 0)
	must(t, err)
	if size := do(t, server, "MEMORY", "USAGE", "guard:{queue}:jobs:j", "SAMPLES", "0"); start != 5*outputCap || size > 3*outputCap/2 {
		t.Errorf("the output starts at %d and takes %d bytes", start, size)
	}
}

func TestOutputOfAMissingJobLeavesNothing(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	file, finish, err := open(t, server.URL(), longLease).OpenOutput("j")
	must(t, err)
	write(t, file, "late")
	must(t, finish())
	if keys := do(t, server, "DBSIZE"); keys != 0 {
		t.Errorf("%d keys are left", keys)
	}
}

func TestOutputThatCannotBeShippedIsReported(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	file, finish := openOutput(t, open(t, server.URL(), longLease))
	server.Kill()
	write(t, file, "lost")
	wantOutage(t, finish(), server.Address())
}
