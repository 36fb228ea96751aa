package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"guard/internal/keys"
	"guard/internal/rules"
	"guard/internal/state"
)

// Timeline is what ran in a span of time, with a lane for each key.
type Timeline struct {
	Span
	Lanes []Lane
	// LeftOut counts the keys for which there was no room.
	LeftOut int
}

// Lane is one key's part of a timeline.
type Lane struct {
	Key string
	// Trouble is failing or overdue if the key is that now, and otherwise empty.
	Trouble rules.Health
	// Runs are oldest first. One that is under way has no outcome, and lasts until now.
	Runs []keys.Row
	// KeptSince is set if the history may have dropped runs from before it.
	KeptSince time.Time
	// Typical is zero if no run has ended.
	Typical time.Duration

	hasFailed bool
	longest   time.Duration
}

// Timeline covers a day unless the filter says otherwise. It keeps filter.Last keys, the failing and the longest first.
// It reads each key to choose them, and keeps the runs of those alone.
func (s Selection) Timeline(ctx context.Context, filter Filter) (Timeline, error) {
	now, err := s.Overview.Queue.Store.Now(ctx)
	if err != nil {
		return Timeline{}, err
	}
	span, err := filter.span(now)
	if err != nil {
		return Timeline{}, err
	}
	span.Until = cmp.Or(span.Until, now)
	span.Since = cmp.Or(span.Since, span.Until.Add(-24*time.Hour))
	lanes, err := s.rankedLanes(ctx, filter, span)
	if err != nil {
		return Timeline{}, err
	}
	timeline := Timeline{Span: span, LeftOut: max(len(lanes)-filter.Last, 0)}
	for _, lane := range lanes[:len(lanes)-timeline.LeftOut] {
		history, err := s.Overview.Queue.Keys().History(ctx, lane.Key)
		if ignoreNoKey(err) != nil {
			return Timeline{}, err
		}
		lane.fill(history, filter, span)
		timeline.Lanes = append(timeline.Lanes, *lane)
	}
	return timeline, nil
}

// rankedLanes has a lane for each key that ran in the span or is in trouble, with only the runs under way.
func (s Selection) rankedLanes(ctx context.Context, filter Filter, span Span) ([]*Lane, error) {
	lanes := map[string]*Lane{}
	laneOf := func(key string) *Lane {
		if lanes[key] == nil {
			lanes[key] = &Lane{Key: key}
		}
		return lanes[key]
	}
	note := func(run keys.Row) *Lane {
		lane := laneOf(run.Key)
		lane.hasFailed, lane.longest = lane.hasFailed || run.HasFailed(), max(lane.longest, asDrawn(run).FinishedAt.Sub(run.StartedAt))
		return lane
	}
	err := s.Each(ctx, func(status KeyStatus) error {
		if status.NeedsAttention() {
			laneOf(status.Record.Key).Trouble = status.Trouble()
		}
		for _, holder := range status.Record.Holders {
			run := keys.Row{Key: status.Record.Key, Result: rules.Result{ID: holder.RunID(), StartedAt: holder.StartedAt, FinishedAt: status.Now}}
			if filter.picks(run, span) {
				lane := note(run)
				lane.Runs = append(lane.Runs, run)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// The first pass has warned of each record that cannot be read.
	s.Overview.Queue.Warn = func(error) {}
	err = s.eachHistory(ctx, span.Since, func(rows []keys.Row) {
		for _, row := range rows {
			if isRun(row) && filter.picks(row, span) {
				note(row)
			}
		}
	})
	rank := func(lane *Lane) int { return slices.Index([]bool{lane.Trouble != "", lane.hasFailed, true}, true) }
	return slices.SortedFunc(maps.Values(lanes), func(a, b *Lane) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.longest, a.longest), cmp.Compare(a.Key, b.Key))
	}), err
}

func (l *Lane) fill(history []keys.Row, filter Filter, span Span) {
	history = slices.DeleteFunc(history, func(row keys.Row) bool { return !isRun(row) })
	if len(history) >= state.LogLength {
		l.KeptSince = history[0].StartedAt
	}
	history = slices.DeleteFunc(history, func(row keys.Row) bool { return row.StartedAt.After(span.Until) })
	l.Typical = Typical(history)
	for _, row := range history {
		if filter.picks(row, span) {
			// The run may have ended since the first pass, or be in its hook.
			l.Runs = append(slices.DeleteFunc(l.Runs, func(run keys.Row) bool { return run.Outcome == "" && run.ID == row.ID }), asDrawn(row))
		}
	}
	slices.SortStableFunc(l.Runs, func(a, b keys.Row) int { return a.StartedAt.Compare(b.StartedAt) })
}

func isRun(row keys.Row) bool { return row.Outcome.HasRun() || row.Outcome.IsFailure() }

// asDrawn gives no length to a run that died unseen, as its end is only the time when that was noticed.
func asDrawn(run keys.Row) keys.Row {
	if run.Reason == rules.ReasonUnseen {
		run.FinishedAt = run.StartedAt
	}
	return run
}

// RecentRuns is how many runs a typical duration is taken from.
const RecentRuns = 24

// Typical is the median duration of the latest successes or, if there are none, of the latest runs. It is zero if none is known.
func Typical(history []keys.Row) time.Duration {
	var all, successes []time.Duration
	for _, row := range history {
		if took, known := row.Duration(); known && row.Outcome == rules.Succeeded {
			successes = append(successes, took)
		} else if known && row.Outcome != rules.Superseded && row.Outcome != rules.Skipped {
			all = append(all, took)
		}
	}
	if len(successes) > 0 {
		all = successes
	} else if len(all) == 0 {
		return 0
	}
	all = all[max(0, len(all)-RecentRuns):]
	slices.Sort(all)
	return all[(len(all)-1)/2]
}
