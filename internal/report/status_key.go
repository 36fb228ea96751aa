package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"guard/internal/keys"
	"guard/internal/rules"
	"guard/internal/text"
	"guard/internal/timespec"
)

// Status shows one key.
func Status(v keys.Verdict, history []keys.Entry, asJSON bool) error {
	out := newScreen()
	if asJSON {
		data, err := json.MarshalIndent(statusAsJSON(v), "", "  ")
		out.print(harmlessJSON(data), "\n")
		return cmp.Or(err, out.Flush())
	}
	answer := "would run now"
	if !v.Allowed() {
		answer = "would be refused: " + explain(v)
	}
	out.print(out.paint(bold, text.Escape(v.Record.Key)), " ", out.paint(verdictColour(v), text.Escape(answer)), "\n")
	field := func(name, content string) { out.print(fmt.Sprintf("  %-14s%s\n", name, content)) }
	if last := v.Record.Last; v.Reason == rules.Cooldown && last != nil && last.ExitCode == nil && last.FinishedAt.Equal(v.Now) {
		field("next run", "after a cooldown that starts at the next call; guard reset skips it")
	} else if !v.RetryAt.IsZero() {
		field("next run", localTime(v.RetryAt))
	}
	for _, holder := range v.Record.Holders {
		field("running", text.Escape(describeHolder(holder, v.Now)))
	}
	if v.Ahead > 0 {
		field("waiting", Counted(v.Ahead, "caller"))
	}
	for _, q := range v.Allowances {
		field(string(q.Rule), fmt.Sprintf("%s%d of %d left (%s)", out.bar(q.Remaining, q.Size), q.Remaining, q.Size, q.Quota))
	}
	if last := v.Record.Last; last != nil {
		field("last run", describeResult(*last, v))
		if last.Outcome != rules.Succeeded && !v.Record.SucceededAt.IsZero() {
			field("last success", ago(v.Record.SucceededAt, v.Now))
		}
	}
	for _, entry := range slices.Backward(history) {
		if entry.Outcome == rules.Rejected {
			field("last refusal", text.Escape(describeRefusal(entry, v.Now)))
			break
		}
	}
	if out.isTerminal && len(history) > 0 {
		field("recent", out.strip(history))
	}
	return out.Flush()
}

func describeResult(result rules.Result, v keys.Verdict) string {
	description := string(result.Outcome) + " " + ago(result.FinishedAt, v.Now)
	switch {
	case result.ExitCode == nil:
		description = "died unseen, which counts as failed"
	case result.Outcome == rules.Errored:
		description = fmt.Sprintf("could not be started %s, exit status %d", ago(result.FinishedAt, v.Now), *result.ExitCode)
	default:
		description += fmt.Sprintf(", exit status %d, took %s", *result.ExitCode, timespec.Elapsed(result.FinishedAt.Sub(result.StartedAt)))
	}
	if v.Record.Failures > 1 {
		description += fmt.Sprintf("; %d failures in a row", v.Record.Failures)
	}
	return description
}

func describeRefusal(entry keys.Entry, now time.Time) string {
	description := fmt.Sprintf("%s, %s (%s)", entry.Reason, ago(entry.LastAt, now), Counted(entry.Count, "time"))
	if entry.LockFile {
		description += "; " + lockFileWasHeld
	}
	return description
}

// bar draws what is left of a quota, on a terminal only. Only a full quota looks full, and only a spent one empty.
func (s *screen) bar(left, size int) string {
	if !s.isTerminal {
		return ""
	}
	const width = 20
	filled := left * width / size
	if left > 0 {
		filled = max(filled, 1)
	}
	return s.paint(green, strings.Repeat("█", filled)) + strings.Repeat("░", width-filled) + " "
}

// strip draws the latest outcomes, newest last.
func (s *screen) strip(history []keys.Entry) string {
	const length = 40
	var marks strings.Builder
	for _, entry := range history[max(0, len(history)-length):] {
		mark := "✗"
		switch entry.Outcome {
		case rules.Succeeded:
			mark = "✓"
		case rules.Rejected:
			mark = "·"
		}
		marks.WriteString(s.paint(outcomeColour(entry.Outcome), mark))
	}
	return marks.String()
}

func outcomeColour(outcome rules.Outcome) colour {
	switch outcome {
	case rules.Succeeded:
		return green
	case rules.Rejected:
		return yellow
	}
	return red
}
