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
	"guard/internal/state"
	"guard/internal/state/backend"
	"guard/internal/text"
)

const (
	maxAndKeys   = 8
	maxLockFiles = 16
)

// ErrNoCommand is a call with nothing to run.
var ErrNoCommand = errors.New("there is no command to run")

// Settings is where the options store their values.
type Settings struct {
	Defer, DryRun bool

	spec guard.Spec
	// claims are the call's own key and then its further ones. A rule is stored in the last.
	claims               []*claim
	lockFiles            []string
	successExit, retryOn [][]int
	retryDelay           growing
	submission           queue.Submission
	store                backend.Choice
	onStoreError         string
}

// Given tells whether an option was set.
type Given func(name string) bool

// New returns the defaults.
func New() *Settings {
	return &Settings{
		spec:       guard.Spec{RejectExit: guard.StatusRefused, KillAfter: keys.DefaultKillAfter, HookTimeout: time.Minute},
		claims:     []*claim{newClaim("")},
		retryDelay: growing{first: time.Second},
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
func (s *Settings) Fallback() (store guard.Store, note string) {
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
func (s *Settings) Spec(args []string) (guard.Spec, error) {
	spec, err := s.Rules()
	spec.Args = text.Convert[text.Raw](args)
	spec.SuccessExit, spec.RetryOn = slices.Concat(s.successExit...), slices.Concat(s.retryOn...)
	spec.RetryDelay, spec.RetryDelayMax = s.retryDelay.first, s.retryDelay.most
	spec.Log = spec.Log || spec.Join
	switch {
	case len(args) == 0 && spec.Script == "":
		return spec, ErrNoCommand
	case len(args) > 0 && spec.Script != "":
		return spec, fmt.Errorf("-c takes one string, but %q follows it; quote the whole command: -c 'make all'", args[0])
	case len(spec.RetryOn) > 0 && spec.Retries == 0:
		return spec, errors.New("--retry-on needs a number of attempts; example: --retry 3 --retry-on 75")
	case spec.Join && (s.Defer || spec.CancelInProgress):
		return spec, errors.New("--join goes with neither --defer nor --cancel-in-progress, as each is another answer to a refusal")
	}
	return spec, err
}

// Rules is the part of Spec that concerns the call's keys.
func (s *Settings) Rules() (guard.Spec, error) {
	spec := s.spec
	if len(s.claims) > 1+maxAndKeys {
		return spec, fmt.Errorf("--and-key may be given at most %d times", maxAndKeys)
	}
	if len(s.lockFiles) > maxLockFiles {
		return spec, fmt.Errorf("--lock-file may be given at most %d times", maxLockFiles)
	}
	if len(s.lockFiles) > 0 {
		spec.LockFile = text.Raw(s.lockFiles[0])
	}
	if len(s.lockFiles) > 1 {
		spec.MoreLockFiles = text.Convert[text.Raw](s.lockFiles[1:])
	}
	named := []string{spec.Key}
	for i, c := range s.claims {
		claim, err := c.complete()
		switch {
		case i == 0:
			spec.Policy, spec.Cost, spec.Slots, spec.ExpectEvery = claim.Policy, claim.Cost, claim.Slots, claim.ExpectEvery
		case err != nil:
			err = fmt.Errorf("--and-key %q: %w", claim.Key, err)
		case slices.Contains(named, claim.Key):
			err = fmt.Errorf("--and-key %q names a key that the call already has", claim.Key)
		default:
			named, spec.AndKeys = append(named, claim.Key), append(spec.AndKeys, claim)
		}
		if err != nil {
			return spec, err
		}
	}
	return spec, nil
}
