package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"guard/internal/text"
)

// colour is an SGR parameter.
type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// screen is buffered standard output, and what may be drawn on it.
type screen struct {
	*bufio.Writer
	isTerminal, coloured bool
}

func newScreen() *screen {
	isTerminal := term.IsTerminal(int(os.Stdout.Fd()))
	return &screen{bufio.NewWriter(os.Stdout), isTerminal, isTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// print leaves write errors for Flush to report.
func (s *screen) print(parts ...string) {
	for _, part := range parts {
		_, _ = s.WriteString(part)
	}
}

func (s *screen) paint(c colour, content string) string {
	if !s.coloured || c == plain {
		return content
	}
	return "\x1b[" + string(c) + "m" + content + "\x1b[0m"
}

// maxColumnWidth keeps one long key from pushing every row's other columns off the screen.
const maxColumnWidth = 64

// row is a line of a table. One of its cells may be coloured.
type row struct {
	cells   []string
	accent  colour
	accents int
}

// table lines up columns by the width that text takes on a terminal. Columns only widen, so it can be printed in batches.
type table struct {
	*screen
	header []string
	widths []int
}

func (t *table) printRows(rows []row) {
	if t.widths == nil {
		t.widths = make([]int, len(t.header))
		rows = append([]row{{cells: t.header}}, rows...)
	}
	for _, r := range rows {
		for i, cell := range r.cells {
			r.cells[i] = text.Escape(cell)
			t.widths[i] = max(t.widths[i], min(uniseg.StringWidth(r.cells[i]), maxColumnWidth))
		}
	}
	for _, r := range rows {
		var line strings.Builder
		for i, cell := range r.cells {
			padding := strings.Repeat(" ", max(t.widths[i]-uniseg.StringWidth(cell), 0)+2)
			if i == r.accents {
				cell = t.paint(r.accent, cell)
			}
			line.WriteString(cell + padding)
		}
		t.print(strings.TrimRight(line.String(), " "), "\n")
	}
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

// jsonArray streams an array, an element to a line.
type jsonArray[T any] struct {
	*screen
	begun bool
}

func (a *jsonArray[T]) add(elements ...T) error {
	for _, element := range elements {
		data, err := json.Marshal(element)
		if err != nil {
			return err
		}
		separator := ",\n"
		if !a.begun {
			separator, a.begun = "[\n", true
		}
		a.print(separator, harmlessJSON(data))
	}
	return nil
}

func (a *jsonArray[T]) finish() error {
	if a.begun {
		a.print("\n]\n")
	} else {
		a.print("[]\n")
	}
	return a.Flush()
}

// harmlessJSON escapes the control characters beyond ASCII's first 32, which encoding/json lets through to a terminal.
func harmlessJSON(data []byte) string {
	var out strings.Builder
	out.Grow(len(data))
	for _, r := range string(data) {
		if r > '~' && text.Escape(string(r)) != string(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// jsonTime is RFC 3339 with a fraction, or null for no time.
func jsonTime(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Format("2006-01-02T15:04:05.000000Z07:00"))
}

// orNull is null for an empty string.
func orNull[T ~string](value T) *T {
	if value == "" {
		return nil
	}
	return &value
}
