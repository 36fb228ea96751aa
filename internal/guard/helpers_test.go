package guard

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/testkit/memstore"
	"guard/internal/text"
)

func TestMain(m *testing.M) {
	// This subscribes to signals, which cannot be done on fake time.
	proc.ReserveThreads(1)
	os.Exit(m.Run())
}

// bench makes calls on key "k", on fake time and with no process.
type bench struct {
	*testing.T
	store *memstore.Store
	began time.Time
}

// onBench runs a test on a store of this machine, and on one that spans hosts.
func onBench(t *testing.T, test func(*bench)) {
	t.Run("local", func(t *testing.T) { onStore(t, memstore.New, test) })
	t.Run("shared", func(t *testing.T) { onStore(t, memstore.NewShared, test) })
}

func onStore(t *testing.T, newStore func() *memstore.Store, test func(*bench)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t, store: newStore(), began: time.Now()}
		defer b.store.Close()
		test(b)
	})
}

func (b *bench) keys() keys.Keys {
	return keys.Keys{Store: b.store, Warn: func(err error) { b.Errorf("warning: %v", err) }}
}

// endsAfter is a context that ends with that cause.
func (b *bench) endsAfter(span time.Duration, cause error) context.Context {
	ctx, cancel := context.WithCancelCause(b.Context())
	time.AfterFunc(span, func() { cancel(cause) })
	return ctx
}

func (b *bench) status() keys.Status {
	b.Helper()
	v, err := b.keys().Status(b.Context(), "k")
	must(b.T, err)
	return v
}

// wantHistory takes each entry as its outcome and its reason, if any.
func (b *bench) wantHistory(want ...string) {
	b.Helper()
	entries, err := b.keys().History(b.Context(), "k")
	must(b.T, err)
	var got []string
	for _, entry := range entries {
		got = append(got, strings.TrimSpace(fmt.Sprint(entry.Outcome, " ", entry.Reason)))
	}
	if !slices.Equal(got, want) {
		b.Errorf("the history is %q, want %q", got, want)
	}
}

func (b *bench) wantElapsed(want time.Duration) {
	b.Helper()
	if got := time.Since(b.began); got != want {
		b.Errorf("%s have passed, want %s", got, want)
	}
}

// process is what a stand-in for a command or a hook does.
type process struct {
	takes    time.Duration
	exit     proc.Exit
	startErr error
	prints   string
}

var (
	succeeds = process{}
	fails    = process{exit: proc.Exit{Status: 3}}
	hangs    = process{takes: 1000 * time.Hour}
)

// wait plays a process that dies at once when it is stopped.
func (p process) wait(ctx context.Context, limits proc.Limits) proc.Exit {
	exit := proc.Exit{Status: 128 + int(syscall.SIGTERM), Signal: syscall.SIGTERM}
	var timeout <-chan time.Time
	if limits.Timeout > 0 {
		timeout = time.After(limits.Timeout)
	}
	select {
	case <-time.After(p.takes):
		exit = p.exit
	case <-timeout:
		exit.TimedOut = true
	case <-ctx.Done():
		exit.Cancelled = true
	case <-limits.Lost:
		exit.Lost = true
	}
	exit.At = time.Now()
	return exit
}

// launch is a process that was started.
type launch struct {
	at  time.Duration
	env []string
}

// fakeCall is a Call that notes what it starts and reports.
type fakeCall struct {
	*Call
	b    *bench
	hook process
	// duringHook, if set, is called as a hook starts.
	duringHook      func()
	attempts, hooks []launch
	warnings        []error
	notes           []string
	ended           []Ending
}

func (c *fakeCall) Warn(err error)                { c.warnings = append(c.warnings, err) }
func (c *fakeCall) Note(note string)              { c.notes = append(c.notes, note) }
func (c *fakeCall) Step(string)                   {}
func (c *fakeCall) Waiting(keys.Verdict)          {}
func (c *fakeCall) Waited()                       {}
func (c *fakeCall) Ended(_ string, ending Ending) { c.ended = append(c.ended, ending) }

func plainSpec() Spec {
	return Spec{Key: "k", Args: []text.Raw{"true"}, Policy: rules.DefaultPolicy(), RejectExit: rules.StatusRefused, RetryDelay: time.Second}
}

// hookedSpec has hooks whose names tell which one ran.
func hookedSpec() Spec {
	spec := plainSpec()
	spec.OnSuccess, spec.OnFailure, spec.OnRejected = Hooks{"true success"}, Hooks{"true failure"}, Hooks{"true rejected"}
	return spec
}

// call plays the attempts in turn, and the last one again and again.
func (b *bench) call(spec Spec, attempts ...process) *fakeCall {
	c := &fakeCall{b: b}
	c.Call = NewCall(spec, Surroundings{Store: b.store, Progress: c})
	c.start = func(program proc.Program, setup proc.Setup) (pid.Identity, waitFunc, error) {
		p, started := c.hook, launch{time.Since(b.began), setup.Env}
		if _, name, isHook := strings.Cut(strings.Join(program.Args, " "), "true "); isHook {
			started.env = append(started.env, "hook="+name)
			c.hooks = append(c.hooks, started)
			if c.duringHook != nil {
				c.duringHook()
			}
		} else {
			p = attempts[min(len(c.attempts), len(attempts)-1)]
			c.attempts = append(c.attempts, started)
		}
		if p.prints != "" {
			_, err := io.WriteString(setup.Relays[0].To, p.prints)
			must(b.T, err)
		}
		return pid.Identity{}, p.wait, p.startErr
	}
	return c
}

func (c *fakeCall) run(ctx context.Context) Ending { return Run(ctx, c.Call) }

// hold keeps the key busy for a span, from now.
func (b *bench) hold(span time.Duration) {
	slot, _ := b.call(plainSpec()).Acquire(b.Context())
	time.AfterFunc(span, func() { slot.Release(b.Context()) })
}

// summary is the part of an Ending that can be compared.
type summary struct {
	kind     rules.Outcome
	reason   rules.Reason
	status   int
	signal   syscall.Signal
	attempts int
}

func (b *bench) wantEnding(o Ending, want summary) {
	b.Helper()
	if got := (summary{o.Outcome, o.Reason, o.Code(), o.Signal, o.Attempts}); got != want {
		b.Errorf("the call ended as %+v (%v), want %+v", got, o.Err, want)
	}
}

func (b *bench) wantEnv(started launch, entries ...string) {
	b.Helper()
	for _, entry := range entries {
		if !slices.Contains(started.env, entry) {
			b.Errorf("%s is not in %q", entry, started.env)
		}
	}
}

// wantHook checks that just one hook ran, and what it was told.
func (c *fakeCall) wantHook(name string, env ...string) {
	c.b.Helper()
	if len(c.hooks) != 1 {
		c.b.Fatalf("%d hooks ran, want only that of %s", len(c.hooks), name)
	}
	c.b.wantEnv(c.hooks[0], append(env, "hook="+name)...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
