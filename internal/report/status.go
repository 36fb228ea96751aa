package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"guard/internal/inspect"
	"guard/internal/rules"
	"guard/internal/timespec"
)

// listingBatch is how many keys are sorted together. Longer listings stream, in flat memory.
const listingBatch = 5000

// Keys gives the status of every key.
type Keys func(visit func(inspect.KeyStatus) error) error

// inBatches passes views of all keys to emit, sorted within each batch.
func inBatches[T any](each Keys, view func(inspect.KeyStatus) T, keyOf func(T) string, emit func([]T) error) error {
	var batch []T
	flush := func() error {
		slices.SortFunc(batch, func(a, b T) int { return cmp.Compare(keyOf(a), keyOf(b)) })
		defer func() { batch = batch[:0] }()
		return emit(batch)
	}
	err := each(func(v inspect.KeyStatus) error {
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

// StatusList says which keys to list, and how.
type StatusList struct {
	// OnlyFailed leaves out the keys that are neither failing nor overdue.
	OnlyFailed bool
	// WithCounts ends the table with the number of keys of each health, those left out included.
	WithCounts, AsJSON bool
}

// Print lists keys, a line each.
func (l StatusList) Print(all Keys) error {
	out, counts, total := newScreen(), map[rules.Health]int{}, 0
	each := Keys(func(visit func(inspect.KeyStatus) error) error {
		return all(func(v inspect.KeyStatus) error {
			counts[v.Health()]++
			if total++; l.OnlyFailed && !v.NeedsAttention() {
				return nil
			}
			return visit(v)
		})
	})
	if l.AsJSON {
		array := jsonArray[statusJSON]{screen: out}
		err := inBatches(each, statusAsJSON, func(s statusJSON) string { return s.Key }, func(batch []statusJSON) error {
			return array.add(batch...)
		})
		if err != nil {
			return err
		}
		return array.finish()
	}
	listing := table{screen: out, header: []string{"HEALTH", "KEY", "LAST RUN", "ALLOWED", "DETAIL"}, cuts: []int{1}}
	err := inBatches(each, statusRow, func(r row) string { return r.cells[1] }, func(batch []row) error {
		listing.printRows(batch)
		return out.Flush()
	})
	if err != nil || !l.WithCounts {
		return err
	}
	var parts phrases
	for _, health := range []rules.Health{rules.HealthOK, rules.HealthRunning, rules.HealthFailing, rules.HealthOverdue, rules.HealthPaused} {
		parts.addIf(counts[health] > 0, out.paint(healthColour(health), fmt.Sprintf("%d %s", counts[health], health)))
	}
	out.print(Counted(total, "key"), ": ", parts.String(), "\n")
	return out.Flush()
}

func statusRow(v inspect.KeyStatus) row {
	next, last := "-", "-"
	if wait, known := v.Overall.RetryAfter(v.Now); known {
		next = "in " + timespec.Roughly(wait)
	} else if v.Overall.Allowed() {
		next = "now"
	}
	if result := v.Record.Last; result != nil {
		last = string(result.Outcome) + " " + ago(result.FinishedAt, v.Now)
	}
	return row{accent: healthColour(v.Health()), cells: []string{string(v.Health()), v.Record.Key, last, next, statusDetail(v)}}
}

// statusDetail puts the worst news first, where a narrow terminal cannot cut it off.
func statusDetail(v inspect.KeyStatus) string {
	record, health := v.Record, v.Health()
	var parts phrases
	parts.addIf(record.IsOverdue(v.Now) && health != rules.HealthOverdue, "overdue")
	parts.addIf(record.Failures > 1 || record.Failures == 1 && health != rules.HealthFailing, Counted(record.Failures, "failure"))
	if record.IsOverdue(v.Now) {
		parts.add("expected every " + timespec.FormatDuration(record.Expected.Every))
	}
	parts.addIf(len(record.Holders) > 0, fmt.Sprintf("%d running", len(record.Holders)))
	parts.addIf(len(v.Line) > 0, fmt.Sprintf("%d waiting", len(v.Line)))
	switch {
	case !v.Overall.Allowed() && v.RefusedBy() != record.Key:
		parts.add(fmt.Sprintf("%s on %s", v.Overall.Reason, v.RefusedBy()))
	case v.Reason == rules.Paused:
		parts.addIf(v.AllPaused, "all keys")
		parts.addIf(v.Pause.Reason != "", v.Pause.Reason)
	case v.Reason == rules.Busy:
		parts.addIf(v.LockFile != "", "lock file held")
	case !v.Allowed():
		parts.add(string(v.Reason))
	}
	parts.addIf(v.PendingJobs > 0, Counted(v.PendingJobs, "pending job"))
	if tightest, ok := v.Tightest(rules.Limit, rules.Rate); ok {
		parts.add(fmt.Sprintf("%d of %d left", tightest.Remaining, tightest.Size))
	}
	if last := record.Last; last != nil && last.HasFailed() {
		parts.addIf(last.Host != "", "on "+last.Host)
		parts.addIf(last.Detail != "", last.Detail)
	}
	return parts.String()
}

// phrases are the parts of a description, between commas.
type phrases []string

func (p *phrases) add(phrase string) { *p = append(*p, phrase) }

func (p *phrases) addIf(applies bool, phrase string) {
	if applies {
		p.add(phrase)
	}
}

func (p *phrases) String() string { return strings.Join(*p, ", ") }
