package guard

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/term"

	"guard/internal/keys"
	"guard/internal/output"
	"guard/internal/proc"
)

// streams is where a run's stdout and stderr go. openStreams decides that once, and each attempt makes its relays from it.
type streams struct {
	// stdout and stderr name the destinations. If direct is set, they are this process's own, which the command can have itself.
	stdout, stderr proc.Relay
	direct         bool
	// together is set if the two are one place, where their order shows.
	together bool

	// staged, unless nil, holds the stdout of an attempt until it is known whether another follows.
	staged *output.Staged
	// handOver is set if a process that the attempt left behind may write more than is staged.
	handOver func(toStdout bool)
	// lost is why the current attempt's stdout did not all arrive, if the run must fail for that.
	lost atomic.Pointer[error]
}

func (c *Call) openStreams(slot *keys.Slot) (s *streams, err error) {
	s = &streams{together: true}
	switch {
	case c.Spec.OutputOnFailure:
		if c.held, err = output.Hold("--output-on-failure", len(c.Spec.OnSuccess)+len(c.Spec.OnFailure) > 0); err != nil {
			return nil, err
		}
		c.copyHeld = sync.OnceValue(func() error { return c.held.Show(cmp.Or(c.Output, io.Writer(proc.Stdout))) })
		s.stdout.To = c.held
		if len(c.Spec.OnSuccess) > 0 {
			// The hook would take a short file for the whole output.
			s.stdout.Failed = func(err error) bool { s.lost.Store(&err); return false }
		}
		s.stderr = s.stdout
	case c.Output != nil:
		s.stdout = relayTo(c.Output)[0]
		s.stderr = s.stdout
	case c.Spec.Retries == 0 && !slot.Holder().Logged:
		s.direct = true
	default:
		err = s.toCaller(c.Spec)
	}
	if err == nil && slot.Holder().Logged {
		c.openLog(slot)
	}
	return s, err
}

// toCaller sends the output to this process's own streams, and stages stdout if a failed attempt could spoil it.
func (s *streams) toCaller(spec Spec) (err error) {
	// A reader that has left wants no more, but those who join the run do.
	hasLeft := func(err error) bool { return errors.Is(err, syscall.EPIPE) && !spec.Join }
	s.stderr = proc.Relay{To: proc.Stderr, Later: os.Stderr, Failed: hasLeft}
	s.stdout = proc.Relay{To: proc.Stdout, Later: os.Stdout, Failed: func(err error) bool {
		if !errors.Is(err, syscall.EPIPE) {
			s.lost.Store(&err)
		}
		return hasLeft(err)
	}}
	stdout, stdoutErr := os.Stdout.Stat()
	stderr, stderrErr := os.Stderr.Stat()
	s.direct, s.together = true, stdoutErr == nil && stderrErr == nil && os.SameFile(stdout, stderr)
	if spec.Retries > 0 && stdoutErr == nil && !s.together && !isNull(stdout) && !term.IsTerminal(int(proc.Stdout)) {
		s.staged, err = output.Stage(proc.Stdout)
	}
	return err
}

// relays are those of one attempt. A stream that has none is the caller's own.
func (c *Call) relays(s *streams, mayBeRetried bool) []proc.Relay {
	stdout, stderr := s.stdout, s.stderr
	stdout.Stdout, stderr.Stderr = true, true
	stages := s.staged != nil && mayBeRetried
	if stages {
		stdout.To, stdout.Outlived = s.staged, func(handOver func(bool)) { s.handOver = handOver }
		stdout.Failed = func(err error) bool { s.lost.Store(&err); return true }
	}
	relays := []proc.Relay{stdout, stderr}
	switch {
	case s.direct && c.log == nil && !stages:
		return nil
	case s.direct && c.log == nil:
		return relays[:1]
	case s.together && (c.log == nil || !c.Spec.Join):
		// Only one pipe keeps the order of two streams. Only two keep stdout apart, for those who join.
		relays = relays[:1]
		relays[0].Stderr = true
	}
	for i := range relays {
		c.log.tap(&relays[i])
		if c.monitor != nil {
			relays[i].Copies = append(relays[i].Copies, c.monitor)
		}
	}
	return relays
}

// mostRelays bounds the number that an attempt has.
func (c *Call) mostRelays() int {
	switch {
	case c.Request.Holder.Logged:
		return 2
	case c.Spec.OutputOnFailure || c.Output != nil || c.Spec.Retries > 0:
		return 1
	}
	return 0
}

// relayTo sends stdout and stderr, in order, to one place. A file goes on being written if guard dies.
func relayTo(destination io.Writer) []proc.Relay {
	if destination == nil {
		return nil
	}
	file, _ := destination.(*os.File)
	return []proc.Relay{{Stdout: true, Stderr: true, To: destination, Later: file}}
}
