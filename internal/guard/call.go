package guard

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"guard/internal/keys"
	"guard/internal/output"
	"guard/internal/pid"
	"guard/internal/ping"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/state"
)

// Progress hears what a run is doing.
type Progress interface {
	// Warn reports a fault that does not change the ending.
	Warn(error)
	// Note says what a person would want to know, and Step explains what comes next.
	Note(string)
	Step(string)
	// Waiting is told each new reason to wait, and Waited that the wait is over.
	Waiting(keys.Verdict)
	Waited()
	// Ended is told how the call ended.
	Ended(key string, ending Ending)
}

// Surroundings is what a run takes from the process that makes it.
type Surroundings struct {
	Store state.Store
	// Fallback, if set, takes the place of a Store that is unavailable, and FallbackNote says what that means.
	Fallback     state.Store
	FallbackNote string
	Progress     Progress
	Signals      *proc.Signals
	// Environ is the command's environment, to which guard's own variables are added.
	Environ []string
	// Stdin and Output, unless nil, take the place of this process's own streams.
	Stdin  *os.File
	Output io.Writer
	// Exempt picks out descendants that a timeout or a cancel must leave alone.
	Exempt func(pid.Process) bool
	// Job is nil unless a worker has started this process for a job.
	Job *Job
}

// Job is what a worker has settled for a call before it is made.
type Job struct {
	ID string `json:"job"`
	// Run is the id under which the call is present, by which the worker knows its own runners.
	Run string `json:"run"`
	// Ticket is the place in the key's line that the worker kept.
	Ticket string `json:"ticket,omitempty"`
	// Final makes a refusal end the job, as its --wait is used up.
	Final bool `json:"final,omitempty"`
}

// Call is a spec that is about to be run.
type Call struct {
	Surroundings
	Spec Spec
	// Request is what Acquire will ask for. It may be changed until then.
	Request keys.Request
	// Input is nil unless Acquire has taken stdin, as it does for --keep-stdin and --join.
	Input *Input

	// program is the command, unless lookupErr says why there is none.
	program   proc.Program
	lookupErr error
	// place is where the latest attempt started, and with which variables.
	place *place
	held  *output.Held
	// copyHeld shows the held output once, however often it is called.
	copyHeld func() error
	log      *logOutputs
	monitor  *ping.Monitor
	// summary has what the steps so far know of the run: the call's own, or the one that it has joined.
	summary Summary
	// alertFailed keeps a call from trying a broken --alert twice.
	alertFailed bool
	// start is startProcess, or a test's stand-in.
	start func(proc.Program, proc.Setup) (pid.Identity, waitFunc, error)
}

// NewCall looks the command up, and derives the key if need be.
func NewCall(spec Spec, surroundings Surroundings) *Call {
	c := &Call{Surroundings: surroundings, Spec: spec, start: startProcess}
	c.program, c.lookupErr = c.Spec.Resolve()
	c.prepareRequest(programName(c.program.Path))
	monitor, err := c.Spec.newMonitor()
	c.monitor, c.lookupErr = monitor, cmp.Or(c.lookupErr, err)
	return c
}

// NewSection is a call with no command, for package section, which takes its own step in place of Execute. The name stands for the program's.
func NewSection(spec Spec, name string, surroundings Surroundings) *Call {
	c := &Call{Surroundings: surroundings, Spec: spec, start: startProcess}
	c.prepareRequest(programName(name))
	return c
}

func (c *Call) prepareRequest(program string) {
	c.Request = c.Spec.Request()
	holder := &c.Request.Holder
	holder.ID, holder.Program, holder.Guard = keys.NewRunID(c.Spec.Key), program, pid.Self()
	holder.Host, _ = os.Hostname()
	c.Request.OnWait, c.Request.IsInside = c.Progress.Waiting, InsideOf(c.Environ)
	if job := c.Job; job != nil {
		// The worker has done the waiting, and a job is no part of the run that happened to start its worker.
		c.Request.MaxWait, c.Request.IsInside = 0, nil
		holder.ID, holder.Job, c.Request.Ticket, c.Request.WillAskAgain = job.Run, job.ID, job.Ticket, !job.Final
	}
}

type waitFunc func(context.Context, proc.Limits) proc.Exit

func startProcess(program proc.Program, setup proc.Setup) (pid.Identity, waitFunc, error) {
	child, err := proc.Start(program, setup)
	if err != nil {
		return pid.Identity{}, nil, err
	}
	return child.Identity, child.Wait, nil
}

func (c *Call) keys() keys.Keys { return KeysOf(c.Store, c.Progress.Warn, c.Exempt) }

// KeysOf gives a store's keys the means to end a command whose guard has died.
func KeysOf(store state.Store, warn func(error), exempt func(pid.Process) bool) keys.Keys {
	return keys.Keys{Store: store, Warn: warn, StopOrphan: func(ctx context.Context, holder rules.Holder, grace time.Duration) {
		proc.StopOrphan(ctx, holder.Command, proc.Limits{Signal: holder.Signal, KillAfter: grace, Mark: holder.ID}, exempt)
	}}
}
