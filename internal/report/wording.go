// Package report is all that guard says: sentences, tables, JSON and metrics.
package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/text"
	"guard/internal/timespec"
)

// Say writes one line in guard's voice. Whatever users' text it holds cannot drive the terminal.
func Say(message string) { sayTo(proc.Stderr, message) }

func sayTo(to io.Writer, message string) {
	_, _ = io.WriteString(to, "guard: "+text.Escape(message)+"\n")
}

// Line writes a command's one-line answer to stdout.
func Line(line string) error {
	_, err := fmt.Println(text.Escape(line))
	return err
}

// Warn says that something is amiss, although the work goes on.
func Warn(err error) { Say("warning: " + err.Error()) }

func localTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func ago(t, now time.Time) string { return timespec.Elapsed(now.Sub(t)) + " ago" }

// Counted is a number with its noun.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func refusalLine(v keys.Verdict, maxWait time.Duration) string {
	line := fmt.Sprintf("key %q refused: %s", v.Record.Key, explain(v))
	if maxWait > 0 {
		if v.Reason == rules.Busy && v.NotBefore.After(v.Now) {
			line += "; its other rules allow no run for at least " + timespec.Roughly(v.NotBefore.Sub(v.Now))
		}
		line += "; that is beyond --wait " + timespec.FormatDuration(maxWait)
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
		return "period, it has already succeeded " + strings.Replace("this "+record.Policy.OncePer.Unit, "this day", "today", 1)
	case rules.Limit, rules.Rate:
		return fmt.Sprintf("%s of %s reached", v.Reason, v.Quota)
	case rules.Paused:
		if v.RetryAt.IsZero() {
			return "paused since " + localTime(record.Pause.Since) + ", until guard resume"
		}
		return "paused since " + localTime(record.Pause.Since)
	}
	return string(v.Reason)
}

func obstacle(v keys.Verdict) string {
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
		parts = append(parts, Counted(v.Ahead, "caller")+" waiting ahead")
	}
	if v.Nested {
		parts = append(parts, "and this call is nested inside a run of the same key")
	}
	return strings.Join(parts, ", ")
}

func describeHolder(holder rules.Holder, now time.Time) string {
	if holder.Program == "" {
		// All else about it went with a lost record.
		return fmt.Sprintf("pid %d", holder.PID())
	}
	where := fmt.Sprintf("pid %d on %s", holder.PID(), holder.Host)
	if holder.Job != "" {
		where += ", job " + holder.Job
	}
	return fmt.Sprintf("%s (%s) for %s", holder.Program, where, timespec.Elapsed(now.Sub(holder.StartedAt)))
}
