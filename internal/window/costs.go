package window

import (
	"encoding/binary"
	"iter"
	"math"

	"guard/internal/timespec"
)

// Costs gives the cost of each start in StartTimes, newest first, as pairs of varints: how many starts in
// a row cost the same, and what each costs. Starts after the last pair cost 1, so Costs is empty
// until one costs more.
type Costs []byte

// A streak is one pair of Costs.
type streak struct{ starts, cost int }

// cut splits off the newest streak. At the end, or at a garbled pair, it returns a streak of no starts.
func (c Costs) cut() (streak, Costs) {
	var pair [2]int
	for i := range pair {
		value, size := binary.Uvarint(c)
		if size <= 0 || value == 0 || value > timespec.MaxCount {
			return streak{}, nil
		}
		pair[i], c = int(value), c[size:]
	}
	return streak{starts: pair[0], cost: pair[1]}, c
}

// streaks yields each streak with the offset at which it ends.
func (c Costs) streaks() iter.Seq2[streak, int] {
	return func(yield func(streak, int) bool) {
		next, rest := c.cut()
		for next.starts > 0 && yield(next, len(c)-len(rest)) {
			next, rest = rest.cut()
		}
	}
}

// validFor reports whether the costs are whole, and are for no more than so many starts.
func (c Costs) validFor(starts int) bool {
	read := 0
	for streak, end := range c.streaks() {
		if streak.starts > starts {
			return false
		}
		starts, read = starts-streak.starts, end
	}
	return read == len(c)
}

// add returns the costs with that of a newer start in front.
func (c Costs) add(cost int) Costs {
	if len(c) == 0 && cost == 1 {
		return nil
	}
	newest, rest := c.cut()
	if newest.cost != cost {
		newest, rest = streak{cost: cost}, c
	}
	newest.starts++
	return append(newest.appendTo(nil), rest...)
}

func (s streak) appendTo(c Costs) Costs {
	return binary.AppendUvarint(binary.AppendUvarint(c, uint64(s.starts)), uint64(s.cost))
}

// first returns a writer that holds the costs of the newest so many starts.
func (c Costs) first(starts int) costWriter {
	var open streak
	closed := 0
	for streak, end := range c.streaks() {
		if streak.starts >= starts {
			open = streak
			break
		}
		starts, closed = starts-streak.starts, end
	}
	// The capacity is cut too, so that the writer cannot overwrite c.
	return costWriter{closed: c[:closed:closed], open: streak{starts, max(open.cost, 1)}}
}

// A costWriter builds Costs from the newest start to the oldest.
type costWriter struct {
	closed Costs
	// open is the oldest streak so far, which may yet grow.
	open streak
}

func (w *costWriter) write(cost int) {
	if w.open.starts > 0 && w.open.cost != cost {
		w.closed, w.open = w.open.appendTo(w.closed), streak{}
	}
	w.open = streak{w.open.starts + 1, cost}
}

func (w *costWriter) costs() Costs {
	if w.open.starts == 0 || w.open.cost == 1 {
		return w.closed
	}
	return w.open.appendTo(w.closed)
}

// A costReader gives the cost of one start after another, from the newest.
type costReader struct {
	current streak
	rest    Costs
}

func (r *costReader) next() int {
	if r.current.starts == 0 {
		r.advance()
	}
	r.current.starts--
	return r.current.cost
}

func (r *costReader) advance() {
	r.current, r.rest = r.rest.cut()
	if r.current.starts == 0 {
		r.current = streak{starts: math.MaxInt, cost: 1}
	}
}
