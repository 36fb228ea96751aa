package window

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"time"

	"guard/internal/timespec"
)

// MaxExact is the most starts that a window can hold and still be judged exactly.
const MaxExact = 100_000

// unmerged is how many of the newest starts stay apart. The extra one allows for a refund.
const unmerged = MaxExact + 1

// cellsPerAge bounds the error of merging: a start stays in a window for less than 1/128 of its span too long.
const cellsPerAge = 128

// Trim keeps the newest atLeast starts and, up to atMost in all, those made after since.
// Starts behind the newest MaxExact are merged, so that the size is bounded whatever atMost is.
func (s Starts) Trim(atLeast, atMost int, since time.Time) Starts {
	count, length, edge := 0, 0, since.UnixMilli()
	for at, end := range s.Times.entries() {
		if count >= atLeast && (count >= atMost || at <= edge) {
			break
		}
		count, length = count+1, end
	}
	costs := s.Costs.first(count)
	kept := Starts{s.Times[:length], costs.costs()}
	if count > unmerged+1 {
		return kept.mergeBehind(unmerged)
	}
	return kept
}

// mergeBehind leaves the newest so many starts alone. Of the rest, those in one cell of time become
// a single start at the newest of their times. A cost thus only ever moves later, which errs by refusing.
func (s Starts) mergeBehind(apart int) Starts {
	var merged []start
	var count, length int
	var previous int64
	newest, reader := s.Newest().UnixMilli(), costReader{rest: s.Costs}
	for at, end := range s.Times.entries() {
		cost, last := reader.next(), len(merged)-1
		switch {
		case count < apart:
			count, length, previous = count+1, end, at
		case last >= 0 && at >= cellStart(merged[last].at, newest):
			// No limit is larger than MaxCount, so a sum that stops there fills any window.
			merged[last].cost += min(cost, timespec.MaxCount-merged[last].cost)
		default:
			merged = append(merged, start{at, cost})
		}
	}

	times, costs := slices.Clip(s.Times[:length]), s.Costs.first(count)
	for _, start := range merged {
		times, previous = binary.AppendUvarint(times, uint64(previous-start.at)), start.at
		costs.write(start.cost)
	}
	return Starts{times, costs.costs()}
}

// cellStart is where the cell that holds a stamp begins. Cells widen with age, so ten years need only
// some thousands. Their widths are powers of two, so a later cell holds earlier ones whole, and no
// cost can creep forward by being merged again and again.
func cellStart(at, newest int64) int64 {
	shift := max(bits.Len64(uint64(newest-at)/cellsPerAge)-1, 0)
	return at >> shift << shift
}
