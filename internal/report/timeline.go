package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"guard/internal/inspect"
	"guard/internal/keys"
	"guard/internal/rules"
	"guard/internal/text"
	"guard/internal/timespec"
)

const (
	// figures is what follows a lane: its typical and its latest duration, and a word of up to seven letters.
	figures      = " %7s %7s %s"
	figuresWidth = 24
	overlapLabel = "at once"
	// slowerBy is how many times its typical duration a run must take to be called slower.
	slowerBy = 1.5
)

// mark is one cell of a lane. Where runs share a cell, the mark of the higher rank is drawn.
type mark struct {
	rank    int
	glyph   string
	colour  colour
	meaning string
}

var (
	markIdle    = mark{0, " ", plain, ""}
	markDropped = mark{1, "?", faint, "no longer kept"}
	markOther   = mark{2, "○", plain, "no result"}
	markSuccess = mark{3, "▇", green, "succeeded"}
	markRunning = mark{4, "░", cyan, "running"}
	markFailure = mark{5, "✗", red, "failed"}
)

// TimelineRoom is how many keys fit the terminal, beside the headings, the legend and the prompt.
func TimelineRoom() int {
	const otherLines, inAPipe = 6, 100
	if height := newScreen().height; height > 0 {
		return max(height-otherLines, 5)
	}
	return inAPipe
}

// timeline is a picture being drawn, with the span cut into equal cells.
type timeline struct {
	*screen
	inspect.Timeline
	keyWidth, cells int
	// legend has the marks that were drawn, by rank.
	legend [6]string
}

// Timeline draws a lane for each key, and under them how many runs overlapped.
func Timeline(picture inspect.Timeline) error {
	t := timeline{screen: newScreen(), Timeline: picture, keyWidth: len(overlapLabel)}
	if !t.isTerminal {
		t.width = usualWidth
	}
	const layout = "Mon Jan 2 15:04"
	title := t.Since.In(timespec.LocalZone()).Format(layout) + " to " + t.Until.In(timespec.LocalZone()).Format(layout+" MST")
	if len(t.Lanes) == 0 {
		return Line("no runs from " + title)
	}
	for _, lane := range t.Lanes {
		t.keyWidth = max(t.keyWidth, min(uniseg.StringWidth(text.Escape(lane.Key)), t.width/5))
	}
	t.cells = max(t.width-t.keyWidth-1-figuresWidth, 10)
	t.paragraph(bold, fmt.Sprintf("%s; a column is %s", title, timespec.Elapsed(t.cellLength())))
	labels, grid := t.axis()
	t.line("KEY", labels, fmt.Sprintf(figures, "TYPICAL", "LATEST", ""))
	for _, lane := range t.Lanes {
		t.line(lane.Key, t.drawLane(lane, grid), t.figuresOf(lane))
	}
	if overlaps := t.overlaps(); strings.TrimSpace(overlaps) != "" {
		t.line(overlapLabel, overlaps, "")
	}
	slices.Reverse(t.legend[:])
	t.print(strings.Join(slices.DeleteFunc(t.legend[:], func(entry string) bool { return entry == "" }), "  "), "\n")
	if t.LeftOut > 0 {
		t.paragraph(plain, Counted(t.LeftOut, "more key")+" left out; -n or a pattern shows them")
	}
	return t.Flush()
}

func (t *timeline) line(key, cells, figures string) {
	key = cutMiddle(text.Escape(key), t.keyWidth)
	t.print(strings.TrimRight(key+strings.Repeat(" ", t.keyWidth+1-uniseg.StringWidth(key))+cells+figures, " "), "\n")
}

func (t *timeline) cellLength() time.Duration {
	return max(t.Until.Sub(t.Since)/time.Duration(t.cells), 1)
}

// cellOf takes a time outside the span for its nearer end.
func (t *timeline) cellOf(instant time.Time) int {
	return int(max(0, min(instant.Sub(t.Since)/t.cellLength(), time.Duration(t.cells-1))))
}

// axis names round times, each starting at its own cell, and says which cells those are.
func (t *timeline) axis() (labels string, grid []bool) {
	const day = 24 * time.Hour
	step, layout := (8*t.cellLength() + day - 1).Truncate(day), "Jan 2"
	for _, round := range []time.Duration{12 * time.Hour, 6 * time.Hour, 4 * time.Hour, 3 * time.Hour, 2 * time.Hour, time.Hour,
		30 * time.Minute, 15 * time.Minute, 5 * time.Minute, time.Minute} {
		if round >= 6*t.cellLength() {
			step, layout = round, "15:04"
		}
	}
	// Steps are counted on the wall clock, so that times stay round across a change of daylight saving.
	stepAt := func(cell int) time.Time {
		local := t.Since.Add(time.Duration(cell) * t.cellLength()).In(timespec.LocalZone())
		_, offset := local.Zone()
		return local.UTC().Add(time.Duration(offset)*time.Second - 1).Truncate(step)
	}
	grid = make([]bool, t.cells)
	for cell := range grid {
		tick := stepAt(cell + 1)
		grid[cell] = tick.After(stepAt(cell))
		label := tick.Format(layout)
		if label == "00:00" {
			label = tick.Format("Mon")
		}
		if grid[cell] && cell >= len(labels) && cell+len(label) <= t.cells {
			labels = fmt.Sprintf("%-*s%s ", cell, labels, label)
		}
	}
	return fmt.Sprintf("%-*.*s", t.cells, t.cells, labels), grid
}

// drawLane makes a success as tall as the share of its cell that the key was busy, so that short runs do not look like a long one.
func (t *timeline) drawLane(lane inspect.Lane, grid []bool) string {
	marks, busy := slices.Repeat([]mark{markIdle}, t.cells), make([]time.Duration, t.cells)
	for cell := range t.cellOf(lane.KeptSince) {
		marks[cell] = markDropped
	}
	for _, run := range lane.Runs {
		for cell := t.cellOf(run.StartedAt); cell <= t.cellOf(run.FinishedAt); cell++ {
			if m := markOf(run); m.rank > marks[cell].rank {
				marks[cell] = m
			}
			start := t.Since.Add(time.Duration(cell) * t.cellLength())
			busy[cell] += min(run.FinishedAt.Sub(start), t.cellLength()) - max(run.StartedAt.Sub(start), 0)
		}
	}
	var drawn strings.Builder
	for cell, m := range marks {
		if m != markIdle {
			t.legend[m.rank] = t.paint(m.colour, m.glyph) + " " + m.meaning
		}
		if m == markSuccess {
			m.glyph = level(busy[cell], t.cellLength())
		} else if m == markIdle && grid[cell] {
			m.glyph, m.colour = "·", faint
		}
		drawn.WriteString(t.paint(m.colour, m.glyph))
	}
	return drawn.String()
}

func markOf(run keys.Row) mark {
	switch {
	case run.Outcome == "":
		return markRunning
	case run.HasFailed():
		return markFailure
	case run.Outcome == rules.Succeeded:
		return markSuccess
	}
	return markOther
}

func (t *timeline) figuresOf(lane inspect.Lane) string {
	typical, latest, word := "-", "-", t.paint(healthColour(lane.Trouble), string(lane.Trouble))
	if lane.Typical > 0 {
		typical = timespec.Elapsed(lane.Typical)
	}
	for _, run := range slices.Backward(lane.Runs) {
		if markOf(run) == markOther && run.Outcome != rules.Ended {
			continue
		}
		took, known := run.Duration()
		if run.Outcome == "" {
			latest = timespec.Elapsed(took) + "+"
		} else if known {
			latest = timespec.Elapsed(took)
		}
		if lane.Trouble == "" && lane.Typical > 0 && took > lane.Typical+time.Second && took.Seconds() >= slowerBy*lane.Typical.Seconds() {
			word = t.paint(yellow, "slower")
		}
		break
	}
	return fmt.Sprintf(figures, typical, latest, word)
}

// overlaps gives the most runs that were under way at one instant of each cell. Runs that share a cell need not have met.
func (t *timeline) overlaps() string {
	type edge struct {
		at     time.Time
		change int
	}
	var edges []edge
	counted := map[string]bool{}
	for _, lane := range t.Lanes {
		for _, run := range lane.Runs {
			if run.FinishedAt.After(run.StartedAt) && (run.ID == "" || !counted[run.ID]) {
				counted[run.ID], edges = true, append(edges, edge{run.StartedAt, 1}, edge{run.FinishedAt, -1})
			}
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.change, b.change)) })
	cells, most, running := slices.Repeat([]string{" "}, t.cells), make([]int, t.cells), 0
	for i, e := range edges {
		running += e.change
		for cell := t.cellOf(e.at); running > 1 && cell <= t.cellOf(edges[i+1].at); cell++ {
			most[cell] = max(most[cell], running)
			if cells[cell] = strconv.Itoa(most[cell]); most[cell] > 9 {
				cells[cell] = "+"
			}
		}
	}
	return strings.Join(cells, "")
}
