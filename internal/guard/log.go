package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/term"

	"guard/internal/keys"
	"guard/internal/output"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/text"
)

// logCloseTimeout is how long a run's end waits for its log to reach the store.
const logCloseTimeout = 5 * time.Second

// logOutputs is the outputs of --log.
type logOutputs struct {
	about, both *output.Log
	// stdout is nil if that stream shares a pipe with stderr.
	stdout *output.Whole
	// outlived is set if the command left a process that may write more, and stdoutOutlived if it may do so to stdout.
	outlived, stdoutOutlived atomic.Bool
	// stdoutLost is set if the current attempt's stdout did not all reach the caller.
	stdoutLost atomic.Bool
}

func (c *Call) openLog(slot *keys.Slot) []proc.Relay {
	outputs := keys.OutputsOf(c.Spec.Key, slot.Holder().ID)
	dir, _ := os.Getwd()
	about := output.About{Command: text.Raw(c.Spec.CommandLine()), Dir: text.Raw(dir)}
	c.log = &logOutputs{about: about.Keep(c.Store, outputs.About), both: output.NewLog(c.Store, outputs.Log)}
	stdout, stderr := os.Stdout, os.Stderr
	if c.held != nil {
		stdout, stderr = c.held.File, c.held.File
	}
	log, outlived := c.log, func() { c.log.outlived.Store(true) }
	failed := func(err error) {
		// A reader that has left wants no more.
		log.stdoutLost.Store(c.held == nil && !errors.Is(err, syscall.EPIPE))
	}
	// Only one pipe keeps the order of two streams that go to one place. Only two keep stdout apart, for those who join.
	if goTogether(stdout, stderr) && !c.Spec.Join {
		return []proc.Relay{{Stdout: true, Stderr: true, To: stdout, Copies: []io.Writer{log.both}, Outlived: outlived, Failed: failed}}
	}
	log.stdout = &output.Whole{Log: output.NewLog(c.Store, outputs.Stdout)}
	return []proc.Relay{
		{Stdout: true, To: stdout, Copies: []io.Writer{log.both, log.stdout}, Outlived: func() { log.stdoutOutlived.Store(true) }, Failed: failed},
		{Stderr: true, To: stderr, Copies: []io.Writer{log.both}, Outlived: outlived},
	}
}

// goTogether reports whether someone could see in which order two streams were written.
func goTogether(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	if errA != nil || errB != nil || !os.SameFile(infoA, infoB) {
		return false
	}
	return infoA.Mode()&fs.ModeCharDevice == 0 || term.IsTerminal(int(proc.Stdout))
}

// closeLog says how much of the output is in the store.
func (c *Call) closeLog(ctx context.Context) (kept rules.Kept) {
	if c.log == nil {
		return kept
	}
	ctx, cancel := context.WithTimeoutCause(ctx, logCloseTimeout, errors.New("the store was too slow"))
	defer cancel()
	err := cmp.Or(c.log.both.Close(ctx), c.log.about.Close(ctx))
	kept.Complete = err == nil && !c.log.outlived.Load() && !c.log.stdoutOutlived.Load()
	if c.log.stdout != nil {
		stdoutErr := c.log.stdout.Close(ctx)
		if stdoutErr == nil && !c.log.stdoutOutlived.Load() {
			kept.Stdout = c.log.stdout.Length()
		}
		err = cmp.Or(err, stdoutErr)
	}
	if err != nil {
		c.Progress.Warn(fmt.Errorf("the end of this run's log was not kept: %w", err))
	}
	return kept
}
