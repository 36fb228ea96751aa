// Package settings turns what a person asked for into what the other packages take.
// Every option is one row of the table in options.go, which flags and the settings files both feed.
//
// Flags store their values as they are parsed. Configure then finds the tables that the call's key uses, and gives
// the same parsers what the flags left open. Last, Spec or Rules checks the options against one another.
package settings

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/rules"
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
	// Result is the path of --result.
	Result string
	Hold   Hold
	// IsCandidate lets the files belong to anyone. It is for a command that runs nothing.
	IsCandidate bool

	spec guard.Spec
	// claims are the call's own key and then its further ones. A rule is stored in the last.
	claims               []*claimDraft
	lockFiles, variables []string
	successExit, retryOn [][]int
	skipOn               []guard.Skips
	retryDelay           growing
	submission           queue.Submission
	store                backend.Choice
	onStoreError         string

	// options is built only if there is a file to check against it.
	options    []Option
	configPath string
	// files reads the settings files at its first call, which must come after the flags are parsed.
	files func() (*catalog, error)
	// command is the configured one, if that is a list of words.
	command []string
}

// Key is the call's own, unless that is derived.
func (s *Settings) Key() string { return s.spec.Key }

// Given tells whether an option was set.
type Given func(name string) bool

// New returns the defaults.
func New() *Settings {
	s := &Settings{
		spec:       guard.Spec{RejectExit: rules.StatusRefused, KillAfter: keys.DefaultKillAfter, HookTimeout: time.Minute},
		claims:     []*claimDraft{newClaim("")},
		retryDelay: growing{first: time.Second},
	}
	s.files = sync.OnceValues(s.readFiles)
	return s
}

// Spec checks the options of a call against one another, and adds the command.
func (s *Settings) Spec(args []string) (guard.Spec, error) {
	if len(args) == 0 {
		args = s.command
	}
	spec, err := s.Rules()
	spec.Args = text.Convert[text.Raw](args)
	spec.SuccessExit, spec.RetryOn = slices.Concat(s.successExit...), slices.Concat(s.retryOn...)
	for _, skips := range s.skipOn {
		spec.SkipOn.Reasons, spec.SkipOn.Statuses = append(spec.SkipOn.Reasons, skips.Reasons...), append(spec.SkipOn.Statuses, skips.Statuses...)
	}
	spec.RetryDelay, spec.RetryDelayMax = s.retryDelay.first, s.retryDelay.most
	spec.Log = spec.Log || spec.Join || spec.PingOutput && !spec.OutputOnFailure
	spec.Env, spec.Sent = s.splitVariables()
	switch {
	case len(args) == 0 && spec.Script == "" && spec.Key != "" && s.Places() != "":
		return spec, fmt.Errorf("%w, and key %q has none in %s", ErrNoCommand, Shorten(spec.Key), s.Places())
	case len(args) == 0 && spec.Script == "":
		return spec, ErrNoCommand
	case len(args) > 0 && spec.Script != "":
		return spec, fmt.Errorf("-c takes one string, but %q follows it; quote the whole command: -c 'make all'", Shorten(args[0]))
	case len(spec.RetryOn) > 0 && spec.Retries == 0:
		return spec, errors.New("--retry-on needs a number of attempts; example: --retry 3 --retry-on 75")
	case slices.ContainsFunc(spec.SuccessExit, func(status int) bool { return slices.Contains(spec.SkipOn.Statuses, status) }):
		return spec, errors.New("--skip-on and --success-exit name the same status; a run is either skipped or a success")
	case spec.PingOutput && spec.Ping == "":
		return spec, errors.New("--ping-output needs a monitor; example: --ping https://hc.example.com/ping/abc --ping-output")
	case s.Defer && s.checkSent() != nil:
		return spec, s.checkSent()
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
	if spec.AlertAfter > 0 && len(spec.Alert) == 0 {
		return spec, errors.New(`--alert-after needs a command; example: --alert 'logger "$GUARD_KEY is $GUARD_HEALTH"' --alert-after 3`)
	}
	spec.LockFiles = text.Convert[text.Raw](s.lockFiles)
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
	return spec, s.checkCosts()
}
