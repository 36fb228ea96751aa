package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/text"
	"guard/internal/timespec"
)

const clearLine = "\r\x1b[K"

// progress is the guard.Progress that talks to a person.
type progress struct {
	spec           guard.Spec
	stdout, stderr io.Writer

	// mutex guards the countdown, which a timer redraws.
	mutex        sync.Mutex
	verdict      keys.Verdict
	began, heard time.Time
	redraw       *time.Timer
	drawn        bool
}

// NewProgress talks on this process's own streams, or into a log if that is not nil.
func NewProgress(spec guard.Spec, log io.Writer) guard.Progress {
	if log != nil {
		return &progress{spec: spec, stdout: log, stderr: log}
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
	switch isJob := p.stderr != proc.Stderr; {
	case outcome.Outcome == rules.TimedOut:
		p.tell(fmt.Sprintf("key %q timed out after %s", key, timespec.FormatDuration(p.spec.Timeout)))
	case isJob:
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
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.erase()
	sayTo(p.stderr, message)
}

func (p *progress) Waiting(v keys.Verdict) {
	if p.spec.Verbose && (v.Reason != p.verdict.Reason || v.Ahead != p.verdict.Ahead) {
		p.tell(fmt.Sprintf("key %q is waiting: %s", v.Record.Key, explain(v)))
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.verdict, p.heard = v, time.Now()
	if p.began.IsZero() && !p.spec.Quiet && term.IsTerminal(int(proc.Stderr)) {
		// A brief wait shows nothing, or a paced loop would flicker.
		p.began, p.redraw = p.heard, time.AfterFunc(200*time.Millisecond, p.draw)
	}
}

func (p *progress) Waited() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.redraw != nil {
		p.redraw.Stop()
	}
	p.began, p.redraw = time.Time{}, nil
	p.erase()
}

func (p *progress) erase() {
	if p.drawn {
		_, _ = proc.Stderr.Write([]byte(clearLine))
		p.drawn = false
	}
}

func (p *progress) draw() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.redraw == nil {
		return
	}
	p.redraw.Reset(time.Second)
	if !proc.Stderr.InForeground() {
		return
	}
	v := p.verdict
	v.Now = v.Now.Add(time.Since(p.heard))
	// The clock comes first, where a narrow terminal cannot cut it off.
	clock := timespec.Elapsed(time.Since(p.began).Round(time.Second)) + " so far"
	if wait, known := v.RetryAfter(v.Now); known && v.Ahead == 0 {
		clock = timespec.Roughly(wait) + " left"
	} else if p.spec.Wait > 0 && p.spec.Wait != guard.Forever {
		clock = "up to " + timespec.Roughly(p.spec.Wait-time.Since(p.began)) + " more"
	}
	line := text.Escape(fmt.Sprintf("guard: waiting (%s) for key %q: %s", clock, v.Record.Key, cause(v)))
	if width, _, err := term.GetSize(int(proc.Stderr)); err == nil && width > 0 {
		line = truncate(line, width-1)
	}
	_, _ = proc.Stderr.Write([]byte(clearLine + line))
	p.drawn = true
}
