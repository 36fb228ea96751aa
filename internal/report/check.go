package report

import (
	"fmt"
	"time"

	"guard/internal/inspect"
	"guard/internal/keys"
	"guard/internal/rules"
	"guard/internal/timespec"
)

// CheckAll prints a line for each key that fails Check, and reports whether there was none.
func CheckAll(each Keys, within time.Duration) (ok bool, err error) {
	type finding struct{ key, line string }
	view := func(v inspect.KeyStatus) finding {
		line, _ := Check(v.Status, within)
		return finding{v.Record.Key, line}
	}
	failed := func(visit func(inspect.KeyStatus) error) error {
		return each(func(v inspect.KeyStatus) error {
			if _, ok := Check(v.Status, within); ok {
				return nil
			}
			return visit(v)
		})
	}
	ok = true
	err = inBatches(failed, view, func(f finding) string { return f.key }, func(batch []finding) error {
		for _, f := range batch {
			ok = false
			if err := Line(f.line); err != nil {
				return err
			}
		}
		return nil
	})
	return ok, err
}

// CheckUnknown is the answer about a key that does not exist.
func CheckUnknown(key string) string {
	return fmt.Sprintf("failing: no such key: %q has never run, or was forgotten", key)
}

// Check answers in one line whether a key's last success ended that recently or, if within is zero, whether it is neither failing nor overdue.
func Check(v keys.Status, within time.Duration) (line string, ok bool) {
	key, succeededAt := v.Record.Key, v.Record.SucceededAt
	switch {
	case within == 0:
		return checkLine(v), !v.NeedsAttention()
	case succeededAt.IsZero():
		return fmt.Sprintf("failing: key %q has never succeeded", key), false
	case v.Now.Sub(succeededAt) > within:
		return fmt.Sprintf("failing: key %q last succeeded %s, which is not within %s", key, ago(succeededAt, v.Now), timespec.FormatDuration(within)), false
	}
	return fmt.Sprintf("ok: key %q succeeded %s", key, ago(succeededAt, v.Now)), true
}

// checkLine starts with the word that decides the exit status, which neither a pause nor a run changes.
func checkLine(v keys.Status) string {
	line := fmt.Sprintf("%s: key %q %s", v.Trouble(), v.Record.Key, describeHealth(v))
	if v.Reason == rules.Paused {
		line += "; it is paused"
	}
	return line
}

// describeHealth completes a sentence about a key.
func describeHealth(v keys.Status) string {
	record := v.Record
	var parts phrases
	parts.addIf(v.HasStrandedJob, "has a due job and no worker (guard worker starts one)")
	parts.addIf(record.Failures == 1, "has failed once")
	parts.addIf(record.Failures > 1, fmt.Sprintf("has failed %d times in a row", record.Failures))
	switch {
	case !record.SucceededAt.IsZero():
		parts.add("last succeeded " + ago(record.SucceededAt, v.Now))
	case record.Last == nil && len(record.Holders) > 0:
		parts.add("is on its first run")
	case record.Last == nil:
		parts.add("has never run")
	default:
		parts.add("has never succeeded")
	}
	if record.IsOverdue(v.Now) {
		parts.add("is expected every " + timespec.FormatDuration(record.Expected.Every))
	}
	if last := len(parts) - 1; last > 0 {
		parts[last] = "and " + parts[last]
	}
	return parts.String()
}
