package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"guard/internal/keys"
	"guard/internal/timespec"
)

// Filter picks entries from a history. The zero Filter picks them all.
type Filter struct {
	// Since leaves out what ended earlier, and Until what started later.
	Since, Until timespec.Past
	// Failed leaves out all but failed runs.
	Failed bool
	// Last leaves out all but the newest so many.
	Last int
}

// Span is a stretch of time. An end that is zero is open.
type Span struct{ Since, Until time.Time }

func (f Filter) span(now time.Time) (Span, error) {
	span := Span{f.Since.Before(now), f.Until.Before(now)}
	if !span.Until.IsZero() && !span.Since.Before(span.Until) {
		show := func(t time.Time) string { return t.In(timespec.LocalZone()).Format(time.DateTime) }
		return span, fmt.Errorf("--since is %s, which is not before --until, %s", show(span.Since), show(span.Until))
	}
	return span, nil
}

func (s Span) touches(start, end time.Time) bool {
	return !end.Before(s.Since) && (s.Until.IsZero() || !start.After(s.Until))
}

func (f Filter) picks(row keys.Row, span Span) bool {
	return span.touches(row.StartedAt, cmp.Or(row.FinishedAt, row.LastAt)) && (!f.Failed || row.HasFailed())
}

// Entry is a row of a history. A run on several of the selected keys is one entry.
type Entry struct {
	keys.Row
	AndKeys []string
}

// History lists ended runs and refusals, oldest first. Its memory grows only with the entries that it returns.
func (s Selection) History(ctx context.Context, filter Filter) (entries []*Entry, err error) {
	now, err := s.Overview.Queue.Store.Now(ctx)
	if err != nil {
		return nil, err
	}
	span, err := filter.span(now)
	if err != nil {
		return nil, err
	}
	err = s.eachHistory(ctx, span.Since, func(rows []keys.Row) {
		for _, row := range rows {
			if filter.picks(row, span) {
				entries = append(entries, &Entry{Row: row})
			}
		}
		if filter.Last > 0 && len(entries) > 2*filter.Last {
			entries = newest(entries, filter.Last)
		}
	})
	return newest(entries, filter.Last), err
}

func (s Selection) eachHistory(ctx context.Context, since time.Time, visit func([]keys.Row)) (err error) {
	found := s.Key == "" && s.Pattern == ""
	if store := s.Overview.Queue.Keys(); s.Key == "" {
		err = store.EachHistory(ctx, since, s.Has, func(rows []keys.Row) {
			found = true
			visit(rows)
		})
	} else {
		var rows []keys.Row
		rows, err = store.History(ctx, s.Key)
		found = err == nil
		visit(rows)
	}
	if !found && ignoreNoKey(err) == nil {
		// A key that only the settings or a pending job name has an empty history.
		return s.Each(ctx, func(KeyStatus) error { return nil })
	}
	return err
}

// newest puts entries in order, joins those of one run under its own key, and keeps the last so many, or all for zero.
func newest(entries []*Entry, count int) []*Entry {
	slices.SortStableFunc(entries, func(a, b *Entry) int { return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.ID, b.ID)) })
	joined := entries[:0]
	for _, entry := range entries {
		last := len(joined) - 1
		if last < 0 || entry.ID == "" || entry.ID != joined[last].ID || !entry.StartedAt.Equal(joined[last].StartedAt) {
			joined = append(joined, entry)
			continue
		}
		if joined[last].Further && (!entry.Further || entry.Key < joined[last].Key) {
			joined[last], entry = entry, joined[last]
		}
		joined[last].AndKeys = slices.Sorted(slices.Values(slices.Concat(joined[last].AndKeys, entry.AndKeys, []string{entry.Key})))
	}
	if count > 0 && len(joined) > count {
		return slices.Delete(joined, 0, len(joined)-count)
	}
	return joined
}
