package report

import (
	"strings"

	"github.com/rivo/uniseg"

	"guard/internal/text"
)

const (
	// maxColumnWidth keeps one long key from pushing every row's other columns off the screen.
	maxColumnWidth = 64
	// leastCutWidth is the narrowest that a column is made in order to fit a terminal.
	leastCutWidth = 12
	columnGap     = 2
)

// row is a line of a table. One of its cells may be coloured. If it has fewer cells than the table, its last spans the rest.
type row struct {
	cells   []string
	accent  colour
	accents int
}

// table lines up columns by the width that text takes on a terminal. Columns only widen, so it can be printed in batches.
type table struct {
	*screen
	header []string
	// cuts are the columns that give way on a narrow terminal, besides the last. If it is nil, nothing is cut.
	cuts   []int
	widths []int
}

// measure widens the columns to hold some rows.
func (t *table) measure(rows []row) {
	for _, r := range rows {
		for i, cell := range r.cells {
			if spans := i == len(r.cells)-1 && len(r.cells) < len(t.header); !spans {
				t.widths[i] = max(t.widths[i], min(uniseg.StringWidth(text.Escape(cell)), maxColumnWidth))
			}
		}
	}
}

// crowdsLastColumn reports whether the other columns would leave the last too little of a terminal for a short remark.
func (t *table) crowdsLastColumn(rows []row) bool {
	const shortRemark = 32
	trial := table{header: t.header, widths: make([]int, len(t.header))}
	trial.measure(append([]row{{cells: t.header}}, rows...))
	last := len(t.header) - 1
	needed := min(trial.widths[last], shortRemark)
	for _, width := range trial.widths[:last] {
		needed += width + columnGap
	}
	return needed > t.width
}

func (t *table) printRows(rows []row) {
	if t.widths == nil {
		t.widths = make([]int, len(t.header))
		rows = append([]row{{cells: t.header}}, rows...)
	}
	t.measure(rows)
	if t.fitsScreen() {
		t.narrow()
	}
	for _, r := range rows {
		t.printRow(r)
	}
}

func (t *table) fitsScreen() bool { return t.isTerminal && t.cuts != nil }

// narrow takes from the widest column that may be cut, until the table fits. The last column gives way
// sooner: a key that cannot be read is worse than a remark that is cut short.
func (t *table) narrow() {
	last := len(t.widths) - 1
	excess := columnGap*last - t.width
	for _, width := range t.widths {
		excess += width
	}
	for ; excess > 0; excess-- {
		widest, weight := last, 0
		if t.widths[last] > len(t.header[last]) {
			weight = t.widths[last] * 3 / 2
		}
		for _, i := range t.cuts {
			if t.widths[i] > max(weight, leastCutWidth) {
				widest, weight = i, t.widths[i]
			}
		}
		if weight == 0 {
			return
		}
		t.widths[widest]--
	}
}

func (t *table) printRow(r row) {
	var line strings.Builder
	room := t.width
	for i, cell := range r.cells {
		if cell = text.Escape(cell); t.fitsScreen() && i < len(r.cells)-1 {
			cell = cutMiddle(cell, t.widths[i])
		} else if t.fitsScreen() {
			cell = cutEnd(cell, max(room, len(t.header[i])))
		}
		padding := strings.Repeat(" ", max(t.widths[i]-uniseg.StringWidth(cell), 0)+columnGap)
		room -= t.widths[i] + columnGap
		if i == r.accents {
			cell = t.paint(r.accent, cell)
		}
		line.WriteString(cell + padding)
	}
	t.print(strings.TrimRight(line.String(), " "), "\n")
}
