package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"guard/internal/keys"
	"guard/internal/rules"
	"guard/internal/timespec"
)

// listingBatch is how many keys are sorted together. Longer listings stream, in flat memory.
const listingBatch = 5000

// Keys gives the status of every key.
type Keys func(visit func(keys.Verdict) error) error

// inBatches passes views of all keys to emit, sorted within each batch.
func inBatches[T any](each Keys, view func(keys.Verdict) T, keyOf func(T) string, emit func([]T) error) error {
	var batch []T
	flush := func() error {
		slices.SortFunc(batch, func(a, b T) int { return cmp.Compare(keyOf(a), keyOf(b)) })
		defer func() { batch = batch[:0] }()
		return emit(batch)
	}
	err := each(func(v keys.Verdict) error {
		if batch = append(batch, view(v)); len(batch) == listingBatch {
			return flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// Statuses lists keys, a line each.
func Statuses(each Keys, asJSON bool) error {
	out := newScreen()
	if asJSON {
		array := jsonArray[statusJSON]{screen: out}
		err := inBatches(each, statusAsJSON, func(s statusJSON) string { return s.Key }, func(batch []statusJSON) error {
			return array.add(batch...)
		})
		if err != nil {
			return err
		}
		return array.finish()
	}
	listing := table{screen: out, header: []string{"KEY", "STATE", "NEXT RUN", "RUNNING", "WAITING", "QUOTA LEFT", "LAST RUN"}}
	return inBatches(each, statusRow, func(r row) string { return r.cells[0] }, func(batch []row) error {
		listing.printRows(batch)
		return out.Flush()
	})
}

func verdictColour(v keys.Verdict) colour {
	switch v.Reason {
	case "":
		return green
	case rules.Paused:
		return red
	}
	return yellow
}

func statusRow(v keys.Verdict) row {
	next, last, quota := "-", "-", "-"
	if wait, known := v.RetryAfter(v.Now); known {
		next = "in " + timespec.Roughly(wait)
	} else if v.Allowed() {
		next = "now"
	}
	if result := v.Record.Last; result != nil {
		last = string(result.Outcome) + " " + ago(result.FinishedAt, v.Now)
	}
	if tightest, ok := v.Tightest(rules.Limit, rules.Rate); ok {
		quota = fmt.Sprintf("%d of %d", tightest.Remaining, tightest.Size)
	}
	return row{accent: verdictColour(v), accents: 1, cells: []string{
		v.Record.Key, cmp.Or(string(v.Reason), "allowed"), next,
		strconv.Itoa(len(v.Record.Holders)), strconv.Itoa(v.Ahead), quota, last,
	}}
}

// Check answers in one line whether a key's last success ended that recently. The verdict is zero if there is no such key.
func Check(key string, v keys.Verdict, within time.Duration) (line string, ok bool) {
	switch {
	case v.Record == nil:
		return fmt.Sprintf("failing: no such key: %q has never run, or was forgotten", key), false
	case v.Record.SucceededAt.IsZero():
		return fmt.Sprintf("failing: key %q has never succeeded", key), false
	case v.Now.Sub(v.Record.SucceededAt) > within:
		return fmt.Sprintf("failing: key %q last succeeded %s, which is not within %s", key, ago(v.Record.SucceededAt, v.Now), timespec.FormatDuration(within)), false
	}
	return fmt.Sprintf("ok: key %q succeeded %s", key, ago(v.Record.SucceededAt, v.Now)), true
}
