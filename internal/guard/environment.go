package guard

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"guard/internal/rules"
)

// runsVariable lists the runs that a process is part of, outermost first.
const runsVariable = "GUARD_RUNS"

// toldVariables are set by guard, and never passed on from an outer one.
var toldVariables = [...]string{
	runsVariable, "GUARD_KEY", "GUARD_ATTEMPT", "GUARD_JOB_ID", "GUARD_LIMIT", "GUARD_REMAINING", "GUARD_RESET",
	"GUARD_COMMAND", "GUARD_OUTCOME", "GUARD_EXIT_CODE", "GUARD_DURATION", "GUARD_FAILURES", "GUARD_REASON",
	"GUARD_RETRY_AFTER", "GUARD_OUTPUT_FILE",
}

// maxCommandVariable stays under Linux's 128 KiB for one variable, past which no hook would start.
const maxCommandVariable = 100_000

// Without returns an environment less the named variables, and less those that guard sets.
func Without(environ []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name) || slices.Contains(toldVariables[:], name)
	})
}

func enclosingRuns(environ []string) []string {
	for _, entry := range environ {
		if ids, ok := strings.CutPrefix(entry, runsVariable+"="); ok {
			return strings.Fields(ids)
		}
	}
	return nil
}

func wholeSeconds(span time.Duration) string {
	return strconv.FormatInt(int64((max(span, 0)+time.Second-1)/time.Second), 10)
}

func (r *run) commandEnv(attempt int) []string {
	env := append(Without(r.Environ),
		"GUARD_KEY="+r.spec.Key,
		"GUARD_ATTEMPT="+strconv.Itoa(attempt),
		runsVariable+"="+strings.Join(append(enclosingRuns(r.Environ), r.holder.ID), " "))
	if r.Job.ID != "" {
		env = append(env, "GUARD_JOB_ID="+r.Job.ID)
	}
	if r.verdict.Record == nil || len(r.spec.Policy.Limits) == 0 {
		return env
	}
	tightest := slices.MinFunc(r.verdict.Record.Allowances(r.spec.Policy, r.verdict.Now), func(a, b rules.Allowance) int {
		return cmp.Or(cmp.Compare(a.Remaining, b.Remaining), b.ResetAt.Compare(a.ResetAt))
	})
	return append(env,
		"GUARD_LIMIT="+strconv.Itoa(tightest.Count),
		"GUARD_REMAINING="+strconv.Itoa(tightest.Remaining),
		"GUARD_RESET="+wholeSeconds(min(tightest.ResetAt.Sub(r.verdict.Now), tightest.Per)))
}

func (r *run) hookEnv(outcome Outcome) []string {
	command := r.spec.CommandLine()
	env := append(r.commandEnv(r.attempt),
		"GUARD_COMMAND="+command[:min(len(command), maxCommandVariable)],
		"GUARD_OUTCOME="+string(outcome.Kind),
		"GUARD_EXIT_CODE="+strconv.Itoa(outcome.Status),
		"GUARD_DURATION="+strconv.FormatFloat(r.duration.Seconds(), 'f', 3, 64),
		"GUARD_FAILURES="+strconv.Itoa(r.failures))
	if outcome.Kind == rules.Rejected {
		env = append(env, "GUARD_REASON="+string(outcome.Refusal.Reason))
		if wait, known := outcome.Refusal.RetryAfter(); known {
			env = append(env, "GUARD_RETRY_AFTER="+wholeSeconds(wait))
		}
	} else if r.output != nil {
		env = append(env, "GUARD_OUTPUT_FILE="+r.output.file.Name())
	}
	return env
}
