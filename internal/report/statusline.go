package report

import (
	"sync"
	"time"

	"golang.org/x/term"

	"guard/internal/proc"
	"guard/internal/text"
)

const clearLine = "\r\x1b[K"

// statusLine is a line on stderr that is redrawn each second, if that is a terminal.
type statusLine struct {
	mutex  sync.Mutex
	words  func() string
	redraw *time.Timer
	drawn  bool
}

// show replaces the words. A brief wait shows nothing, or a paced loop would flicker.
func (l *statusLine) show(words func() string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.words = words; l.redraw == nil && term.IsTerminal(int(proc.Stderr)) {
		l.redraw = time.AfterFunc(200*time.Millisecond, l.draw)
	}
}

func (l *statusLine) hide() {
	l.aside(func() {
		if l.redraw != nil {
			l.redraw.Stop()
			l.redraw = nil
		}
	})
}

// aside erases the line, and keeps it away while something else is printed.
func (l *statusLine) aside(print func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.drawn {
		_, _ = proc.Stderr.Write([]byte(clearLine))
		l.drawn = false
	}
	print()
}

func (l *statusLine) draw() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.redraw == nil {
		return
	}
	l.redraw.Reset(time.Second)
	if !proc.Stderr.InForeground() {
		return
	}
	line := text.Escape("guard: " + l.words())
	if width, _, err := term.GetSize(int(proc.Stderr)); err == nil && width > 0 {
		line = truncate(line, width-1)
	}
	_, _ = proc.Stderr.Write([]byte(clearLine + line))
	l.drawn = true
}
