package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"guard/internal/inspect"
	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/text"
	"guard/internal/timespec"
)

const (
	// fieldIndent is where the content of a field starts.
	fieldIndent = 16
	// maxListed is how many waiters or jobs are named, and logLines how many lines of a log are shown.
	maxListed = 5
	logLines  = 10
)

// StatusJSON prints one key.
func StatusJSON(v inspect.KeyStatus) error {
	out := newScreen()
	data, err := json.MarshalIndent(statusAsJSON(v), "", "  ")
	out.print(harmlessJSON(data), "\n")
	return cmp.Or(err, out.Flush())
}

// Status shows one key.
func Status(v inspect.KeyDetail) error {
	out := newScreen()
	out.paragraph(healthColour(v.Health()), string(v.Health())+": it "+describeHealth(v.Status))
	switch refuser := v.RefusedBy(); refuser {
	case "":
		out.paragraph(bold, v.Record.Key+" would run now")
	case v.Record.Key:
		out.paragraph(bold, v.Record.Key+" would be refused: "+explain(v.Overall))
	default:
		out.paragraph(bold, fmt.Sprintf("%s would be refused by key %q: %s", v.Record.Key, refuser, explain(v.Overall)))
	}
	// The command of an alert often shows the status, and its own alert is then on its way.
	sender := v.Record.Alerts.Sender
	if unsent := len(v.Record.Alerts.Unsent); unsent > 0 && (sender == nil || !sender.IsSending(v.Now)) {
		out.field("unsent", Counted(unsent, "alert")+"; the key's next call with --alert tries again")
	}
	out.printRules(v.Status)
	out.printWork(v)
	out.printPast(v)
	out.printLogEnd(v)
	return out.Flush()
}

func (s *screen) paragraph(c colour, content string) {
	for _, line := range wrap(text.Escape(content), s.width) {
		s.print(s.paint(c, line), "\n")
	}
}

// field prints a name, with each of its contents on lines of its own.
func (s *screen) field(name string, contents ...string) {
	for _, content := range contents {
		for _, line := range wrap(text.Escape(content), s.width-fieldIndent) {
			s.drawnField(name, line)
			name = ""
		}
	}
}

// drawnField is for content that has colours, and none of a user's text.
func (s *screen) drawnField(name, content string) {
	if content != "" {
		s.print(fmt.Sprintf("  %-*s%s\n", fieldIndent-2, name, content))
	}
}

func (s *screen) printRules(v keys.Status) {
	if last := v.Record.Last; v.Reason == rules.Cooldown && last != nil && last.ExitCode == nil && last.FinishedAt.Equal(v.Now) {
		s.field("allowed", "after a cooldown that starts at the next call; guard reset skips it")
	} else if !v.Overall.RetryAt.IsZero() {
		s.field("allowed", localTime(v.Overall.RetryAt))
	}
	s.field("rules", describeRules(v.Record))
	for _, q := range v.Allowances {
		s.drawnField(string(q.Rule), fmt.Sprintf("%s%d of %d left (%s)", s.bar(q.Remaining, q.Size), q.Remaining, q.Size, q.Quota))
	}
}

// describeRules uses the names of the flags.
func describeRules(record *rules.Record) string {
	p := record.Policy
	var parts phrases
	parts.addIf(p.Concurrency == rules.Unlimited, "concurrency unlimited")
	parts.addIf(p.Concurrency != rules.Unlimited, "concurrency "+strconv.Itoa(p.Concurrency))
	parts.addIf(p.Cooldown > 0, "cooldown "+timespec.FormatDuration(p.Cooldown))
	afterFailure := timespec.FormatDuration(p.FailureCooldown)
	if p.FailureCooldownMax > 0 {
		afterFailure += ".." + timespec.FormatDuration(p.FailureCooldownMax)
	}
	parts.addIf(p.FailureCooldown != p.Cooldown || p.FailureCooldownMax > 0, "failure-cooldown "+afterFailure)
	parts.addIf(p.OncePer.Unit != "", "once-per "+p.OncePer.Unit)
	for _, limit := range p.Limits {
		parts.add("limit " + limit.String())
	}
	if p.HasRate() {
		parts.add(fmt.Sprintf("rate %s, burst %d", p.Rate, p.Burst))
	}
	for _, path := range record.LockFiles {
		parts.add("lock-file " + text.Quote(string(path)))
	}
	for _, further := range record.AndKeys {
		parts.add("and-key " + text.Quote(further.Key))
	}
	if record.Expected != nil {
		parts.add("expect-every " + timespec.FormatDuration(record.Expected.Every))
	}
	return parts.String()
}

// printWork shows what runs, and what is yet to.
func (s *screen) printWork(v inspect.KeyDetail) {
	for _, holder := range v.Record.Holders {
		s.field("running", describeHolder(holder, v.Now), describeProgress(holder, v.Status))
	}
	if len(v.Line) > 0 {
		s.field("waiting", Counted(len(v.Line), "caller"))
		s.field("", firstFew(v.Line, func(waiter keys.Waiter) string { return describeWait(waiter, v.Now) })...)
	}
	s.field("pending", firstFew(v.Jobs, func(job *queue.Job) string { return describePending(job, v.Now) })...)
}

func describePending(job *queue.Job, now time.Time) string {
	parts, left := phrases{"job " + job.Spec.ID}, job.Due().Sub(now)
	parts.addIf(left > 0, fmt.Sprintf("due %s (in %s)", localTime(job.Due()), timespec.Roughly(left)))
	parts.addIf(len(job.Awaited) > 0, "after job "+strings.Join(job.Awaited, " and "))
	parts.addIf(job.IsReady(now), "due "+ago(job.Due(), now)+"; guard jobs says why it waits")
	return parts.String()
}

func firstFew[T any](items []T, describe func(T) string) (lines []string) {
	for _, item := range items[:min(len(items), maxListed)] {
		lines = append(lines, describe(item))
	}
	if more := len(items) - maxListed; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

func describeProgress(holder rules.Holder, v keys.Status) string {
	parts := phrases{"run " + holder.RunID()}
	if len(holder.Slots) > 0 && holder.Bound != 1 {
		numbers := make([]string, len(holder.Slots))
		for i, slot := range holder.Slots {
			numbers[i] = strconv.Itoa(slot)
		}
		parts.add("slot " + strings.Join(numbers, ","))
	}
	switch {
	case holder.Ended:
		parts.add("ended, and running its hook")
	case holder.Stop != nil:
		parts.add(fmt.Sprintf("told to stop %s (%s)", ago(holder.Stop.At, v.Now), holder.Stop.Cause))
	case holder.RetryAt.After(v.Now):
		parts.add(fmt.Sprintf("retries in %s, at %s", timespec.Roughly(holder.RetryAt.Sub(v.Now)), localTime(holder.RetryAt)))
	case holder.Deadline.After(v.Now):
		parts.add("times out in " + timespec.Roughly(holder.Deadline.Sub(v.Now)))
	}
	return parts.String()
}

func describeWait(waiter keys.Waiter, now time.Time) string {
	parts := phrases{describeWaiter(waiter)}
	switch {
	case waiter.Guard.Stopped():
		parts.add("stopped, so others pass it")
	case waiter.Until.IsZero():
		parts.add("for as long as it takes")
	case waiter.Until.After(now):
		parts.add("gives up at " + localTime(waiter.Until))
	default:
		parts.add("past its --wait")
	}
	return parts.String()
}

func (s *screen) printPast(v inspect.KeyDetail) {
	if last := v.Record.Last; last != nil {
		s.field("last run", describeResult(*last, v.Status))
		if last.Outcome != rules.Succeeded && !v.Record.SucceededAt.IsZero() {
			s.field("last success", ago(v.Record.SucceededAt, v.Now))
		}
	}
	if first, found := v.Record.FirstFailedLog(); found && first.ID != v.Failure.ID {
		s.field("first failure", fmt.Sprintf("%s; guard logs %s", ago(first.FinishedAt, v.Now), first.ID))
	}
	for _, entry := range slices.Backward(v.History) {
		if entry.Outcome == rules.Rejected {
			s.field("last refusal", describeRefusal(entry, v.Now))
			break
		}
	}
	if s.isTerminal {
		s.drawnField("recent", s.strip(v.History))
	}
	s.drawnField("durations", s.durations(v.History))
}

func describeResult(result rules.Result, v keys.Status) string {
	when := ago(result.FinishedAt, v.Now)
	description := string(result.Outcome) + " " + when
	switch {
	case result.Outcome == rules.Superseded:
		description += ": a newer call took its place"
	case result.Outcome == rules.Ended:
		description = "ended with no guard release, which is neither a success nor a failure"
	case result.ExitCode == nil && result.Reason != rules.ReasonUnseen && result.Reason != "":
		description += ": " + cmp.Or(result.Detail, string(result.Reason))
	case result.ExitCode == nil:
		description = "died unseen, which counts as failed"
	case result.Outcome == rules.Errored:
		description = fmt.Sprintf("could not be started %s, exit status %d", when, *result.ExitCode)
	default:
		description += fmt.Sprintf(", exit status %d, took %s", *result.ExitCode, timespec.Elapsed(result.Elapsed()))
	}
	if result.HasFailed() && result.Host != "" {
		description += ", on " + result.Host
	}
	if result.HasFailed() && result.Detail != "" && result.ExitCode != nil {
		description += ": " + result.Detail
	}
	if v.Record.Failures > 1 && result.HasFailed() {
		description += fmt.Sprintf("; %d failures in a row", v.Record.Failures)
	}
	return description
}

func describeRefusal(entry keys.Row, now time.Time) string {
	description := fmt.Sprintf("%s, %s (%s)", reasonOf(entry), ago(entry.LastAt, now), Counted(entry.Count, "time"))
	if entry.LockFile {
		description += "; " + lockFileWasHeld
	}
	return description
}

func (s *screen) printLogEnd(v inspect.KeyDetail) {
	content := strings.TrimRight(string(v.LogEnd), " \t\r\n")
	if content == "" {
		return
	}
	s.field("last failure", fmt.Sprintf("%s; guard logs %s prints all of it", ago(v.Failure.FinishedAt, v.Now), cmp.Or(v.Failure.Job, v.Failure.ID)))
	margin := "    "
	if s.isTerminal {
		margin = "  " + s.paint(faint, "│") + " "
	}
	lines := strings.Split(content, "\n")
	for _, line := range lines[max(0, len(lines)-logLines):] {
		// A progress bar redraws its line after a carriage return, and only its last state is of interest.
		line = strings.TrimRight(line, "\r")
		line = strings.ReplaceAll(line[strings.LastIndexByte(line, '\r')+1:], "\t", "    ")
		s.print(margin, cutMiddle(text.Escape(line), s.width-4), "\n")
	}
}
