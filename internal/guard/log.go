package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"guard/internal/keys"
	"guard/internal/output"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/text"
)

// logCloseTimeout is how long a run's end waits for its log to reach the store.
const logCloseTimeout = 5 * time.Second

// logOutputs is the outputs of --log.
type logOutputs struct {
	about, both *output.Log
	// stdout is the current attempt's, for those who join the run. It is nil if that cannot be shared.
	stdout     *output.Tail
	stdoutName state.Output
	// outlived is set if the command left a process that may write more, and stdoutOutlived if it may do so to stdout.
	outlived, stdoutOutlived atomic.Bool
}

func (c *Call) openLog(slot *keys.Slot) {
	outputs := keys.OutputsOf(c.Spec.Key, slot.Holder().ID)
	dir, _ := os.Getwd()
	about := output.About{Command: text.Raw(c.Spec.CommandLine()), Dir: text.Raw(dir)}
	c.log = &logOutputs{about: about.Keep(c.Store, outputs.About), both: output.NewLog(c.Store, outputs.Log), stdoutName: outputs.Stdout}
}

// tap has a relay of a new attempt copy its output to the log, if there is one.
func (l *logOutputs) tap(relay *proc.Relay) {
	if l == nil {
		return
	}
	relay.Copies = []io.Writer{l.both}
	isStdout, next := !relay.Stderr, relay.Outlived
	if isStdout {
		l.stdout = &output.Tail{}
		l.stdoutOutlived.Store(false)
		relay.Copies = append(relay.Copies, l.stdout)
	}
	relay.Outlived = func(handOver func(bool)) {
		l.outlived.Store(true)
		if isStdout {
			l.stdoutOutlived.Store(true)
		}
		if next != nil {
			next(handOver)
		} else {
			handOver(true)
		}
	}
}

// keepStdout stores the last attempt's stdout, and returns its length, if all of it is there.
func (l *logOutputs) keepStdout(ctx context.Context, store state.Store) (*int, error) {
	if l.stdout == nil || l.stdoutOutlived.Load() {
		return nil, nil
	}
	data, dropped := l.stdout.Bytes()
	if dropped > 0 {
		return nil, nil
	}
	log := output.NewLog(store, l.stdoutName)
	_, _ = log.Write(data)
	if err := log.Close(ctx); err != nil {
		return nil, err
	}
	return new(len(data)), nil
}

// closeLog says how much of the output is in the store.
func (c *Call) closeLog(ctx context.Context) (kept rules.Kept) {
	if c.log == nil {
		return kept
	}
	ctx, cancel := context.WithTimeoutCause(ctx, logCloseTimeout, errors.New("the store was too slow"))
	defer cancel()
	stdout, stdoutErr := c.log.keepStdout(ctx, c.Store)
	err := cmp.Or(c.log.both.Close(ctx), c.log.about.Close(ctx))
	kept.Complete, kept.Stdout = err == nil && !c.log.outlived.Load(), stdout
	if err = cmp.Or(err, stdoutErr); err != nil {
		c.Progress.Warn(fmt.Errorf("the end of this run's log was not kept: %w", err))
	}
	return kept
}
