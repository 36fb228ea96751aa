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
	"guard/internal/timespec"
)

// progress is the guard.Progress that talks to a person.
type progress struct {
	spec           guard.Spec
	stdout, stderr io.Writer
	isJob          bool

	// countdown shows the latest verdict of a wait, and began is when that wait did.
	countdown statusLine
	verdict   keys.Verdict
	began     time.Time
}

// NewProgress talks on this process's own streams, or into a job's log if that is not nil.
func NewProgress(spec guard.Spec, log io.Writer) guard.Progress {
	if log != nil {
		return &progress{spec: spec, stdout: log, stderr: log, isJob: true}
	}
	return &progress{spec: spec, stdout: proc.Stdout, stderr: proc.Stderr}
}

func (p *progress) Ended(key string, outcome guard.Ending) {
	switch {
	case outcome.Outcome == rules.Errored:
		p.tell(outcome.Err.Error())
	case outcome.Err != nil:
		p.Warn(outcome.Err)
	}
	switch {
	case outcome.Outcome == rules.TimedOut:
		p.tell(fmt.Sprintf("key %q timed out after %s", key, timespec.FormatDuration(p.spec.Timeout)))
	case p.isJob:
		// Its state says the rest.
	case outcome.Outcome == rules.Superseded:
		p.Note(fmt.Sprintf("key %q: this run was stopped, as a newer call takes its place", key))
	case outcome.Reason == rules.ReasonCancelled:
		p.tell(fmt.Sprintf("key %q: this run was cancelled", key))
	case outcome.Outcome == rules.Failed && p.spec.OutputOnFailure:
		// The output went to stdout, which may have been thrown away.
		p.tell(fmt.Sprintf("key %q failed with status %d", key, outcome.Code()))
	}
	if outcome.Outcome == rules.Skipped {
		p.Step(fmt.Sprintf("key %q is skipped: --skip-on lists %s", key, cmp.Or(string(outcome.Reason), fmt.Sprint("status ", outcome.Code()))))
	}
	if outcome.Outcome == rules.Rejected && !p.spec.Quiet {
		p.tell(refusalLine(p.spec, outcome.Refusal))
	}
	if outcome.Outcome == rules.Rejected && p.spec.RejectOutput != "" {
		fmt.Fprintln(p.stdout, strings.TrimSuffix(string(p.spec.RejectOutput), "\n"))
	}
}

func (p *progress) Warn(err error) { p.tell("warning: " + err.Error()) }

func (p *progress) Note(note string) {
	if !p.spec.Quiet {
		p.tell(note)
	}
}

func (p *progress) Step(step string) {
	if p.spec.Verbose {
		p.tell(step)
	}
}

func (p *progress) tell(message string) {
	p.countdown.aside(func() { sayTo(p.stderr, message) })
}

func (p *progress) Waiting(v keys.Verdict) {
	if p.spec.Verbose && (v.Reason != p.verdict.Reason || v.Ahead != p.verdict.Ahead) {
		p.tell(fmt.Sprintf("key %q is waiting: %s", v.Record.Key, explain(v)))
	}
	heard := time.Now()
	p.verdict, p.began = v, cmp.Or(p.began, heard)
	if began := p.began; !p.spec.Quiet {
		p.countdown.show(func() string { return p.describeWait(v, began, heard) })
	}
}

func (p *progress) Waited() {
	p.countdown.hide()
	p.began = time.Time{}
}

func (p *progress) describeWait(v keys.Verdict, began, heard time.Time) string {
	v.Now = v.Now.Add(time.Since(heard))
	// The clock comes first, where a narrow terminal cannot cut it off.
	clock := timespec.Elapsed(time.Since(began).Round(time.Second)) + " so far"
	if wait, known := v.RetryAfter(v.Now); known && v.Ahead == 0 {
		clock = timespec.Roughly(wait) + " left"
	} else if p.spec.Wait > 0 && p.spec.Wait != guard.Forever {
		clock = "up to " + timespec.Roughly(p.spec.Wait-time.Since(began)) + " more"
	}
	return fmt.Sprintf("waiting (%s) for key %q: %s", clock, v.Record.Key, cause(v))
}
