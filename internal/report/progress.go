package report

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/term"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/text"
	"guard/internal/timespec"
)

const clearLine = "\r\x1b[K"

// Progress is the guard.Observer that talks to a person.
type Progress struct {
	quiet, verbose bool
	patience       time.Duration

	// mutex guards the countdown, which a timer redraws.
	mutex        sync.Mutex
	verdict      guard.Verdict
	began, heard time.Time
	redraw       *time.Timer
	drawn        bool
}

func (n *Progress) Warn(err error) { n.say("warning: " + err.Error()) }

func (n *Progress) Step(step string) {
	if n.verbose {
		n.say(step)
	}
}

func (n *Progress) say(message string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.erase()
	say(message)
}

func (n *Progress) Waiting(v guard.Verdict) {
	if n.verbose && (v.Reason != n.verdict.Reason || v.Ahead != n.verdict.Ahead) {
		n.say(fmt.Sprintf("key %q is waiting: %s", v.Record.Key, explain(v)))
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.verdict, n.heard = v, time.Now()
	if n.began.IsZero() && !n.quiet && term.IsTerminal(int(proc.Stderr)) {
		// A brief wait shows nothing, or a paced loop would flicker.
		n.began, n.redraw = n.heard, time.AfterFunc(200*time.Millisecond, n.draw)
	}
}

func (n *Progress) Waited() {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.redraw != nil {
		n.redraw.Stop()
	}
	n.began, n.redraw = time.Time{}, nil
	n.erase()
}

func (n *Progress) erase() {
	if n.drawn {
		_, _ = proc.Stderr.Write([]byte(clearLine))
		n.drawn = false
	}
}

func (n *Progress) draw() {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.redraw == nil {
		return
	}
	n.redraw.Reset(time.Second)
	if !proc.Stderr.InForeground() {
		return
	}
	v := n.verdict
	v.Now = v.Now.Add(time.Since(n.heard))
	// The clock comes first, where a narrow terminal cannot cut it off.
	clock := timespec.Elapsed(time.Since(n.began).Round(time.Second)) + " so far"
	if wait, known := v.RetryAfter(); known && v.Ahead == 0 {
		clock = timespec.Roughly(wait) + " left"
	} else if n.patience != guard.Forever {
		clock = "up to " + timespec.Roughly(n.patience-time.Since(n.began)) + " more"
	}
	line := text.Escape(fmt.Sprintf("guard: waiting (%s) for key %q: %s", clock, v.Record.Key, cause(v)))
	if width, _, err := term.GetSize(int(proc.Stderr)); err == nil && width > 0 {
		line = truncate(line, width-1)
	}
	_, _ = proc.Stderr.Write([]byte(clearLine + line))
	n.drawn = true
}
