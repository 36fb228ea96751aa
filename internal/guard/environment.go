package guard

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/text"
)

// runsVariable lists the runs that a process is part of, outermost first.
const runsVariable = pid.MarkVariable

// toldVariables are set by guard, and never passed on from an outer one.
var toldVariables = [...]string{
	runsVariable, "GUARD_KEY", "GUARD_ATTEMPT", "GUARD_JOB_ID", "GUARD_LIMIT", "GUARD_REMAINING", "GUARD_RESET",
	"GUARD_COMMAND", "GUARD_OUTCOME", "GUARD_EXIT_CODE", "GUARD_DURATION", "GUARD_FAILURES", "GUARD_REASON",
	"GUARD_RETRY_AFTER", "GUARD_OUTPUT_FILE", "GUARD_RUN_ID", "GUARD_SLOT", "GUARD_FENCE", "GUARD_PREVIOUS_FAILURES", "GUARD_ERROR",
	"GUARD_HEALTH",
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

func wholeSeconds(span time.Duration) string {
	return strconv.FormatInt(int64((max(span, 0)+time.Second-1)/time.Second), 10)
}

// commandEnv is the environment of an attempt. A call that got no slot has only the verdict that refused it, if that.
func (c *Call) commandEnv(attempt int, slot *keys.Slot, verdict keys.Verdict) []string {
	env := slices.Concat(Without(c.Environ), []string{
		"GUARD_KEY=" + c.Spec.Key,
		"GUARD_ATTEMPT=" + strconv.Itoa(attempt),
		runsVariable + "=" + strings.Join(append(enclosingRuns(c.Environ), c.Request.Holder.ID), " "),
	})
	if c.Job != nil {
		env = append(env, "GUARD_JOB_ID="+c.Job.ID)
	}
	if slot != nil {
		var numbers []string
		for _, number := range slot.Holder().Slots {
			numbers = append(numbers, strconv.Itoa(number))
		}
		env, verdict = append(env, "GUARD_RUN_ID="+slot.Holder().RunID(), "GUARD_SLOT="+strings.Join(numbers, ",")), slot.Verdict
		env = append(env, "GUARD_FENCE="+strconv.FormatInt(slot.Holder().Fence, 10))
	}
	if limit, found := verdict.Tightest(rules.Limit); found {
		env = append(env,
			"GUARD_LIMIT="+strconv.Itoa(limit.Size),
			"GUARD_REMAINING="+strconv.Itoa(limit.Remaining),
			"GUARD_RESET="+wholeSeconds(limit.ResetIn(verdict.Now)))
	}
	return env
}

func (c *Call) hookEnv(slot *keys.Slot, ending Ending, failures keys.Failures) []string {
	verdict := ending.Refusal
	command := c.Spec.CommandLine()
	env := append(c.commandEnv(ending.Attempts, slot, verdict),
		"GUARD_COMMAND="+command[:min(len(command), maxCommandVariable)],
		"GUARD_OUTCOME="+string(ending.Outcome),
		"GUARD_EXIT_CODE="+strconv.Itoa(cmp.Or(ending.Code(), ending.Status())),
		"GUARD_DURATION="+strconv.FormatFloat(ending.Duration.Seconds(), 'f', 3, 64),
		"GUARD_FAILURES="+strconv.Itoa(failures.After),
		"GUARD_PREVIOUS_FAILURES="+strconv.Itoa(failures.Before))
	if ending.Outcome == rules.Rejected {
		env = append(env, "GUARD_REASON="+string(verdict.Reason))
	}
	if ending.Outcome == rules.Errored && ending.Err != nil {
		cause := text.Escape(ending.Err.Error())
		env = append(env, "GUARD_ERROR="+cause[:min(len(cause), maxCommandVariable)])
	}
	if wait, known := verdict.RetryAfter(verdict.Now); known {
		env = append(env, "GUARD_RETRY_AFTER="+wholeSeconds(wait))
	}
	if c.held != nil && ending.ID == "" {
		// An ending has an id only if it is an earlier run's, in an alert.
		env = append(env, "GUARD_OUTPUT_FILE="+c.held.File.Name())
	}
	return env
}
