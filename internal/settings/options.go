package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/guard"
	"guard/internal/rules"
	"guard/internal/text"
	"guard/internal/timespec"
)

// scriptFlag is the long name of -c, as in flock(1).
const scriptFlag = "command"

const (
	maxCount   = 1_000_000_000
	maxLimits  = 16
	maxRetries = 1_000_000
)

// specFlags are the flags that run and schedule share.
type specFlags struct {
	spec     guard.Spec
	lockFile string
	rates    []timespec.Quota
}

func addSpecFlags(command *cobra.Command) *specFlags {
	f := &specFlags{spec: guard.Spec{
		Policy: rules.DefaultPolicy(), RejectExit: guard.StatusRefused,
		KillAfter: 10 * time.Second, RetryDelay: time.Second, HookTimeout: time.Minute,
	}}
	set, spec, policy := command.Flags(), &f.spec, &f.spec.Policy
	// Flags after the first other word are the command's.
	set.SetInterspersed(false)
	set.SortFlags = false
	duration := durationKind(0)

	g := flagGroup{set, "Rules"}
	option(g, "key,k", &spec.Key, kind[string]{"KEY", "backup", parseKey}, "Calls with the same key share the rules (default: derived from the command)")
	option(g, "concurrency", &policy.Concurrency, orWord(countKind(1, maxCount), "unlimited", rules.Unlimited), "Runs at once (default 1)")
	option(g, "cooldown", &policy.Cooldown, duration, "Pause after a run ends")
	option(g, "failure-cooldown", &policy.FailureCooldown, duration, "Replaces --cooldown after a failed run")
	option(g, "once-per", &policy.OncePer, kind[timespec.Period]{"PERIOD", "day", parsePeriod}, "One successful run per calendar minute, hour, day, week or month")
	repeatable(g, "limit", &policy.Limits, kind[timespec.Quota]{"N/DUR", "10/1m", parseLimit}, "At most N starts in any DUR; repeatable")
	repeatable(g, "rate", &f.rates, kind[timespec.Quota]{"N/DUR", "10/1m", timespec.ParseQuota}, "Token bucket: N starts per DUR, evenly paced")
	option(g, "burst", &policy.Burst, countKind(1, maxCount), "Starts that --rate allows in a row (default 1)")
	option(g, "lock-file", &f.lockFile, pathKind("PATH", "/run/lock/backup.lock"), "Also hold flock(2) on PATH, to exclude flock(1)")
	option(g, "forget-after", &policy.ForgetAfter, duration, "Drop the key this long after its rules stop needing it (default 90d)")

	g = flagGroup{set, "When refused"}
	option(g, "wait,w", &spec.Wait, orWord(duration, "forever", guard.Forever), "Queue up, first come first served")
	option(g, "reject-exit,E", &spec.RejectExit, countKind(0, 255), "Exit with N instead of 75")
	option(g, "reject-output", &spec.RejectOutput, kind[text.Raw]{"TEXT", "skipped", verbatim[text.Raw]}, "Print TEXT on stdout")
	toggle(g, "quiet,q", &spec.Quiet, "Print no refusal line")
	toggle(g, "verbose,v", &spec.Verbose, "Explain each step")

	g = flagGroup{set, "Execution"}
	option(g, scriptFlag+",c", &spec.Script, kind[text.Raw]{"STRING", "'make | tee log'", nonEmpty[text.Raw]}, "Run a command string, as /bin/sh would")
	option(g, "timeout", &spec.Timeout, duration, "Send TERM to the command and all its descendants after DUR")
	option(g, "kill-after", &spec.KillAfter, duration, "Send KILL this long after TERM (default 10s)")
	option(g, "retry", &spec.Retries, countKind(0, maxRetries), "Make up to N more attempts")
	option(g, "retry-delay", &spec.RetryDelay, duration, "The first delay between attempts, which then doubles (default 1s)")
	option(g, "jitter", &spec.Jitter, duration, "Sleep a random time up to DUR before asking")
	toggle(g, "output-on-failure", &spec.OutputOnFailure, "Hold the output, and show it only if the run fails")

	g = flagGroup{set, "Hooks"}
	hook := kind[text.Raw]{"STRING", "'logger backup'", verbatim[text.Raw]}
	option(g, "on-success", &spec.OnSuccess, hook, "Run after a success, before the slot is freed")
	option(g, "on-failure", &spec.OnFailure, hook, "Run after a failure, a timeout, a failed start or a store error")
	option(g, "on-rejected", &spec.OnRejected, hook, "Run after a refusal")
	option(g, "hook-timeout", &spec.HookTimeout, duration, "Stop a hook after DUR (default 60s)")
	return f
}

func parsePeriod(text string) (timespec.Period, error) {
	return timespec.ParsePeriod(text, timespec.ZoneName())
}

func parseLimit(text string) (timespec.Quota, error) {
	limit, err := timespec.ParseQuota(text)
	if err == nil && limit.Count > rules.MaxLimit {
		err = fmt.Errorf("an exact window holds at most %d starts, so use --rate with --burst", rules.MaxLimit)
	}
	return limit, err
}

// build checks the flags against one another, and adds the command.
func (f *specFlags) build(command *cobra.Command, args []string) (guard.Spec, error) {
	spec, policy := &f.spec, &f.spec.Policy
	spec.Args, spec.LockFile = text.Convert[text.Raw](args), text.Raw(f.lockFile)
	if !command.Flags().Changed("failure-cooldown") {
		policy.FailureCooldown = policy.Cooldown
	}
	policy.Rate = cmp.Or(f.rates...)
	switch {
	case len(slices.Compact(f.rates)) > 1:
		return *spec, errors.New("--rate may be given once; for a second quota, add --limit")
	case len(args) == 0 && spec.Script == "":
		return *spec, fmt.Errorf("there is no command to run; usage: guard %s", command.Use)
	case len(args) > 0 && spec.Script != "":
		return *spec, fmt.Errorf("-c takes one string, but %q follows it; quote the whole command: -c 'make all'", args[0])
	case policy.Burst > 0 && !policy.HasRate():
		return *spec, fmt.Errorf("--burst %d needs a rate; example: --rate 10/1m --burst %[1]d", policy.Burst)
	case len(policy.Limits) > maxLimits:
		return *spec, fmt.Errorf("--limit may be given at most %d times", maxLimits)
	case policy.HasRate():
		policy.Burst = max(policy.Burst, 1)
		if err := policy.Validate(); err != nil {
			return *spec, badValue("--burst", fmt.Sprint(policy.Burst), err, "3")
		}
	}
	return *spec, rejectUnquotedValue(command, args)
}

// keyArgument reads a key that is given as an argument.
func keyArgument(argument string) (string, error) {
	key, err := parseKey(argument)
	if err != nil {
		return "", badValue("key", argument, err, "backup")
	}
	return key, nil
}

// aboutKey names the key in an answer of "no such key".
func aboutKey(key string, err error) error {
	if errors.Is(err, guard.ErrNoKey) {
		return fmt.Errorf("%w: %q; guard status lists the keys", err, withoutPassword(key))
	}
	return err
}
