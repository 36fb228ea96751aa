// Package report is all that guard says: sentences, tables, JSON and metrics.
package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/text"
	"guard/internal/timespec"
)

// Say writes one line in guard's voice. Whatever users' text it holds cannot drive the terminal.
func Say(message string) { sayTo(proc.Stderr, message) }

func sayTo(to io.Writer, message string) {
	_, _ = io.WriteString(to, "guard: "+text.Escape(abridged(message))+"\n")
}

// abridged leaves out the middle of a message that quotes a huge path or program. The cause comes at the end.
func abridged(message string) string {
	const kept = 700
	if len(message) <= 2*kept {
		return message
	}
	return strings.ToValidUTF8(message[:kept]+"..."+message[len(message)-kept:], "")
}

// Line writes a command's one-line answer to stdout.
func Line(line string) error {
	_, err := fmt.Println(text.Escape(line))
	return err
}

// Warn says that something is amiss, although the work goes on.
func Warn(err error) { Say("warning: " + err.Error()) }

func localTime(t time.Time) string {
	return t.In(timespec.LocalZone()).Format("2006-01-02 15:04:05 MST")
}

func ago(t, now time.Time) string { return timespec.Elapsed(now.Sub(t)) + " ago" }

// Counted is a number with its noun.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func refusalLine(spec guard.Spec, v keys.Verdict) string {
	line := fmt.Sprintf("key %q refused: %s", v.Record.Key, explain(v))
	if v.Unlike {
		line += "; it cannot join a run of another command, input or user"
	}
	if v.IsFinal() {
		return line
	}
	// A caller that would wait for a holder, or stop it, wants to know why that is not enough.
	if (spec.Wait > 0 || spec.CancelInProgress && v.Timed) && v.Reason == rules.Busy && v.NotBefore.After(v.Now) {
		line += "; its other rules allow no run for at least " + timespec.Roughly(v.NotBefore.Sub(v.Now))
	}
	if spec.Wait > 0 {
		line += "; that is beyond --wait " + timespec.FormatDuration(spec.Wait)
	}
	return line
}

// explain gives the reason for a refusal, with who is in the way or how long it lasts.
func explain(v keys.Verdict) string {
	detail := cause(v)
	if wait, known := v.RetryAfter(v.Now); known {
		detail += "; allowed again in " + timespec.Roughly(wait)
	}
	return detail
}

func cause(v keys.Verdict) string {
	record := v.Record
	switch v.Reason {
	case rules.Busy:
		return "busy, " + obstacle(v)
	case rules.Cooldown:
		if v.AfterFailure {
			return "cooldown of " + timespec.FormatDuration(v.Cooldown) + " after a failed run"
		}
		return "cooldown of " + timespec.FormatDuration(v.Cooldown)
	case rules.Period:
		return "period, it has already succeeded " + record.Policy.OncePer.Current()
	case rules.Limit, rules.Rate:
		if left, _ := v.Tightest(v.Reason); left.Quota == v.Quota && left.Remaining > 0 {
			return fmt.Sprintf("%s of %s has only %d left", v.Reason, v.Quota, left.Remaining)
		}
		return fmt.Sprintf("%s of %s reached", v.Reason, v.Quota)
	case rules.Paused:
		return describePause(*v.Pause, v.AllPaused)
	default:
		return string(v.Reason)
	}
}

func obstacle(v keys.Verdict) string {
	if v.Outrun {
		return "a newer call with --cancel-in-progress has taken this one's place"
	}
	if v.LockFile != "" {
		return "another process holds the lock file " + v.LockFile
	}
	var parts []string
	if len(v.Blockers) > 0 {
		parts = append(parts, "held by "+describeHolder(v.Blockers[0], v.Now))
		if others := len(v.Record.Holders) - 1; others > 0 {
			parts = append(parts, "and by "+Counted(others, "other run"))
		}
	}
	if v.Ahead > 0 {
		parts = append(parts, Counted(v.Ahead, "caller")+" waiting ahead"+describeFirst(v))
	}
	if v.Nested {
		parts = append(parts, "and this call is nested inside a run of the same key")
	}
	return cmp.Or(strings.Join(parts, ", "), "other callers were still ahead at the store")
}

// describeFirst names the head of the line, where it is that and not a run which holds a call up.
func describeFirst(v keys.Verdict) string {
	if len(v.Blockers) > 0 || v.First.Guard.PID == 0 {
		return ""
	}
	description := describeWaiter(v.First)
	if v.Ahead > 1 {
		description = "first " + description
	}
	return " (" + description + ")"
}

func describeWaiter(waiter keys.Waiter) string {
	description := fmt.Sprintf("pid %d on %s", waiter.Guard.PID, waiter.Host)
	if waiter.Job != "" {
		description = "job " + waiter.Job
	}
	if !waiter.HeldUntil.IsZero() {
		description += ", whose own rules hold it until " + localTime(waiter.HeldUntil)
	}
	return description
}

func describePause(pause rules.Pause, ofAll bool) string {
	description, cure := "paused since "+localTime(pause.Since), "guard resume"
	if ofAll {
		description, cure = "paused with all keys since "+localTime(pause.Since), "guard resume --all"
	}
	if pause.Reason != "" {
		description += " (" + pause.Reason + ")"
	}
	if pause.For == 0 {
		description += ", until " + cure
	}
	return description
}

// Paused says how long a key is paused. The empty key stands for all.
func Paused(key string, paused keys.Paused) string {
	subject, cure := fmt.Sprintf("key %q is", key), "guard resume"
	if key == "" {
		subject, cure = "all keys are", "guard resume --all"
	}
	length := "for " + timespec.FormatDuration(paused.For)
	if paused.For == 0 {
		length = "until " + cure
	} else if paused.Kept {
		length = "until " + localTime(paused.Until())
	}
	if paused.Kept {
		return subject + " already paused " + length + ", and that stands"
	}
	return subject + " paused " + length
}

func describeHolder(holder rules.Holder, now time.Time) string {
	if holder.Owner != "" {
		return fmt.Sprintf("owner %q for %s", holder.Owner, timespec.Elapsed(now.Sub(holder.StartedAt)))
	} else if holder.Program == "" {
		// All else about it went with a lost record.
		return fmt.Sprintf("pid %d", holder.PID())
	}
	where := fmt.Sprintf("pid %d on %s", holder.PID(), holder.Host)
	if holder.Job != "" {
		where += ", job " + holder.Job
	}
	if stopped := holder.Guard.Stopped(); stopped && holder.Guard.Frozen() {
		where += ", whose cgroup is frozen"
	} else if stopped && holder.PID() == holder.Guard.PID {
		where += ", whose guard is stopped"
	} else if stopped {
		where += fmt.Sprintf(", whose guard, pid %d, is stopped", holder.Guard.PID)
	}
	return fmt.Sprintf("%s (%s) for %s", holder.Program, where, timespec.Elapsed(now.Sub(holder.StartedAt)))
}
