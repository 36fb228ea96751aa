// Package settings turns what a person asked for into what the other packages take.
// Every option is one row of the table in options.go.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/backend"
	"guard/internal/text"
	"guard/internal/timespec"
)

const maxLimits = 16

// ErrNoCommand is a call with nothing to run.
var ErrNoCommand = errors.New("there is no command to run")

// Settings is where the options store their values.
type Settings struct {
	Defer, DryRun bool

	spec         guard.Spec
	lockFile     string
	rates        []timespec.Quota
	submission   queue.Submission
	store        backend.Choice
	onStoreError string
}

// Given tells whether an option was set.
type Given func(name string) bool

// New returns the defaults.
func New() *Settings {
	return &Settings{
		spec: guard.Spec{
			Policy: rules.DefaultPolicy(), RejectExit: guard.StatusRefused,
			KillAfter: 10 * time.Second, RetryDelay: time.Second, HookTimeout: time.Minute,
		},
		submission: queue.Submission{PoolSize: queue.DefaultPoolSize},
	}
}

// Backend is the store that the options, or else the variables, choose.
func (s *Settings) Backend() backend.Choice {
	choice := s.store
	choice.Redis = cmp.Or(choice.Redis, strings.TrimSpace(os.Getenv("GUARD_REDIS")))
	choice.StateDir = cmp.Or(choice.StateDir, strings.TrimSpace(os.Getenv("GUARD_STATE_DIR")))
	return choice
}

// Fallback is the store that --on-store-error chooses, if any, and what using it means.
func (s *Settings) Fallback() (store keys.Store, note string) {
	if s.onStoreError == "run" {
		return state.NopStore{}, "running unguarded (--on-store-error run)"
	}
	if choice := s.Backend(); s.onStoreError == "local" && choice.Redis != "" {
		if files, err := (backend.Choice{StateDir: choice.StateDir}).Open(); err == nil {
			return files, "judging by the local files (--on-store-error local)"
		}
	}
	return nil, ""
}

// Spec checks the options of a call against one another, and adds the command.
func (s *Settings) Spec(args []string, given Given) (guard.Spec, error) {
	spec := s.spec
	policy := &spec.Policy
	spec.Args, spec.LockFile = text.Convert[text.Raw](args), text.Raw(s.lockFile)
	if !given("failure-cooldown") {
		policy.FailureCooldown = policy.Cooldown
	}
	policy.Rate = cmp.Or(s.rates...)
	switch {
	case len(slices.Compact(s.rates)) > 1:
		return spec, errors.New("--rate may be given once; for a second quota, add --limit")
	case len(args) == 0 && spec.Script == "":
		return spec, ErrNoCommand
	case len(args) > 0 && spec.Script != "":
		return spec, fmt.Errorf("-c takes one string, but %q follows it; quote the whole command: -c 'make all'", args[0])
	case policy.Burst > 0 && !policy.HasRate():
		return spec, fmt.Errorf("--burst %d needs a rate; example: --rate 10/1m --burst %[1]d", policy.Burst)
	case len(policy.Limits) > maxLimits:
		return spec, fmt.Errorf("--limit may be given at most %d times", maxLimits)
	case policy.HasRate():
		policy.Burst = max(policy.Burst, 1)
		if err := policy.Validate(); err != nil {
			return spec, BadValue("--burst", fmt.Sprint(policy.Burst), err, "3")
		}
	}
	return spec, nil
}

// Submission is the job that schedule stores for a call.
func (s *Settings) Submission(spec guard.Spec, given Given) (queue.Submission, error) {
	job := s.submission
	if given("in") == given("at") {
		return job, errors.New("say when with exactly one of --in and --at; example: guard schedule --in 20m -- ./report.sh")
	}
	if given("wait") {
		// To a job, no --wait means forever, which --wait 0 must not.
		spec.Wait = max(spec.Wait, time.Nanosecond)
	}
	job.Spec.Call = spec
	return job, nil
}
