package report

import (
	"bufio"
	"cmp"
	"math"
	"os"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// colour is an SGR parameter.
type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	purple colour = "35"
	cyan   colour = "36"
)

// screen is buffered standard output, and what may be drawn on it.
type screen struct {
	*bufio.Writer
	isTerminal, coloured bool
	// width is the terminal's. It is unbounded in a pipe or a file, where nothing is cut or wrapped.
	width int
	// height is zero if it is not known.
	height int
}

// usualWidth is that of a terminal which does not tell its own.
const usualWidth = 80

func newScreen() *screen {
	s := &screen{Writer: bufio.NewWriter(os.Stdout), width: math.MaxInt32}
	if width, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil {
		s.isTerminal, s.width, s.height = true, cmp.Or(width, usualWidth), height
		s.coloured = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return s
}

// print leaves write errors for Flush to report.
func (s *screen) print(parts ...string) {
	for _, part := range parts {
		_, _ = s.WriteString(part)
	}
}

func (s *screen) paint(c colour, content string) string {
	if !s.coloured || c == plain || content == "" {
		return content
	}
	return "\x1b[" + string(c) + "m" + content + "\x1b[0m"
}

func truncate(line string, width int) string {
	for clusters := uniseg.NewGraphemes(line); clusters.Next(); {
		if width -= clusters.Width(); width < 0 {
			end, _ := clusters.Positions()
			return line[:end]
		}
	}
	return line
}

// cutEnd shortens a line to a width, and marks the cut.
func cutEnd(line string, width int) string {
	if uniseg.StringWidth(line) <= width {
		return line
	}
	return truncate(line, width-1) + "…"
}

// cutMiddle keeps both ends, since keys that are alike often differ only at the end.
func cutMiddle(line string, width int) string {
	excess := uniseg.StringWidth(line) - width
	if excess <= 0 {
		return line
	}
	head := truncate(line, width/2)
	tail := line[len(head):]
	for removed := 0; removed <= excess && tail != ""; {
		var cluster int
		_, tail, cluster, _ = uniseg.FirstGraphemeClusterInString(tail, -1)
		removed += cluster
	}
	return head + "…" + tail
}

// wrap breaks a line at spaces, and within a word that is wider than a line.
func wrap(line string, width int) (lines []string) {
	for {
		// No character is wider than four columns, so each line takes at least one.
		head := truncate(line, max(width, 4))
		if head == line {
			return append(lines, line)
		}
		if space := strings.LastIndexByte(line[:len(head)+1], ' '); space > 0 {
			head = line[:space]
		}
		lines, line = append(lines, head), strings.TrimPrefix(line[len(head):], " ")
	}
}
