package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"guard/internal/inspect"
	"guard/internal/keys"
	"guard/internal/rules"
	"guard/internal/timespec"
)

const lockFileWasHeld = "the lock file was held"

type entryJSON struct {
	At         *string       `json:"at"`
	Outcome    rules.Outcome `json:"outcome"`
	Reason     *rules.Reason `json:"reason"`
	ExitCode   *int          `json:"exit_code"`
	Count      int           `json:"count"`
	LastAt     *string       `json:"last_at,omitempty"`
	FinishedAt *string       `json:"finished_at,omitempty"`
	Duration   *float64      `json:"duration_seconds"`
	Attempts   int           `json:"attempts,omitempty"`
	Host       string        `json:"host,omitempty"`
	Job        string        `json:"job,omitempty"`
	HolderPID  int           `json:"holder_pid,omitempty"`
	OtherKey   bool          `json:"other_key,omitempty"`
	ID         *string       `json:"id"`
	Key        string        `json:"key"`
	AndKeys    []string      `json:"and_keys,omitempty"`
}

func entryOf(e keys.Row) entryJSON {
	entry := entryJSON{
		At: jsonTime(e.StartedAt), Outcome: e.Outcome, Reason: orNull(e.Reason), ExitCode: e.ExitCode, Count: e.Count,
		FinishedAt: jsonTime(e.FinishedAt), Attempts: e.Attempts, Host: e.Host, Job: e.Job, HolderPID: e.HolderPID,
		OtherKey: e.OtherKey, ID: orNull(e.ID), Key: e.Key,
	}
	if duration, known := e.Duration(); known {
		entry.Duration = new(duration.Round(time.Microsecond).Seconds())
	}
	if e.Outcome == rules.Rejected {
		entry.LastAt = jsonTime(e.LastAt)
	}
	return entry
}

func printHistoryJSON(entries []*inspect.Entry) error {
	array := jsonArray[entryJSON]{screen: newScreen()}
	for _, e := range entries {
		entry := entryOf(e.Row)
		entry.AndKeys = e.AndKeys
		if err := array.add(entry); err != nil {
			return err
		}
	}
	return array.finish()
}

// History is a list of runs and refusals.
type History struct {
	Entries []*inspect.Entry
	// WithKeys adds a column for the key.
	WithKeys bool
	// CommandOf gives a run's command line, if that is known.
	CommandOf func(keys.Row) string
}

// Print lists the entries, a line each.
func (h History) Print(asJSON bool) error {
	if asJSON {
		return printHistoryJSON(h.Entries)
	}
	out, withHosts := newScreen(), hostsDiffer(h.Entries)
	first := h.Entries[:min(len(h.Entries), listingBatch)]
	shown := columns{hosts: withHosts, ids: true}
	listing, rows := h.table(out, shown), h.rows(out, first, shown)
	if listing.crowdsLastColumn(rows) {
		shown.ids = false
		listing, rows = h.table(out, shown), h.rows(out, first, shown)
	}
	listing.printRows(rows)
	for batch := range slices.Chunk(h.Entries[len(first):], listingBatch) {
		listing.printRows(h.rows(out, batch, shown))
	}
	return listing.Flush()
}

// columns are those of a history that may be left out.
type columns struct{ hosts, ids bool }

func (h History) table(out *screen, shown columns) table {
	listing := table{screen: out, cuts: []int{}}
	for _, name := range []string{"WHEN", "KEY", "OUTCOME", "EXIT", "TOOK", "ID", "HOST", "DETAIL"} {
		if name == "KEY" && !h.WithKeys || name == "ID" && !shown.ids || name == "HOST" && !shown.hosts {
			continue
		} else if name == "KEY" || name == "HOST" {
			listing.cuts = append(listing.cuts, len(listing.header))
		}
		listing.header = append(listing.header, name)
	}
	return listing
}

func (h History) rows(out *screen, entries []*inspect.Entry, shown columns) (rows []row) {
	for _, entry := range entries {
		rows = append(rows, h.row(out, entry, shown))
	}
	return rows
}

// hostsDiffer looks at runs only, as the host of a refusal is that of the run in its way.
func hostsDiffer(entries []*inspect.Entry) bool {
	var first string
	for _, entry := range entries {
		if entry.Outcome == rules.Rejected || entry.Host == "" {
			continue
		}
		first = cmp.Or(first, entry.Host)
		if entry.Host != first {
			return true
		}
	}
	return false
}

func (h History) row(out *screen, entry *inspect.Entry, shown columns) row {
	cells := []string{out.time(entry.StartedAt)}
	if h.WithKeys {
		cells = append(cells, strings.Join(append([]string{entry.Key}, entry.AndKeys...), " +"))
	}
	r := row{accent: outcomeColour(entry.Outcome), accents: len(cells)}
	cells = append(cells, string(entry.Outcome))
	isRun := entry.Outcome != rules.Rejected
	// On a terminal, the reason for a refusal takes the room of the columns that only runs have.
	if isRun || !out.isTerminal {
		took := "-"
		if duration, known := entry.Duration(); known {
			took = timespec.Elapsed(duration)
		}
		cells = append(cells, exitCell(entry.ExitCode), took)
		if shown.ids {
			cells = append(cells, cmp.Or(entry.ID, "-"))
		}
		if shown.hosts && isRun {
			cells = append(cells, cmp.Or(entry.Host, "-"))
		} else if shown.hosts {
			cells = append(cells, "-")
		}
	}
	detail := entryPhrases(entry.Row, out.time)
	if command := h.CommandOf(entry.Row); command != "" {
		detail.add(cutEnd(command, maxCommandWidth))
	}
	r.cells = append(cells, detail.String())
	return r
}

// maxCommandWidth keeps a whole script out of a row. guard logs shows all of it.
const maxCommandWidth = 200

// time is short on a terminal. As in ls, the year takes the place of the clock after six months.
func (s *screen) time(t time.Time) string {
	switch {
	case !s.isTerminal:
		return localTime(t)
	case time.Since(t).Abs() > 180*24*time.Hour:
		return t.In(timespec.LocalZone()).Format("Jan _2 2006")
	}
	return t.In(timespec.LocalZone()).Format(time.Stamp)
}

func exitCell(code *int) string {
	if code == nil {
		return "-"
	}
	return strconv.Itoa(*code)
}

func describeEntry(entry keys.Row) string {
	parts := entryPhrases(entry, localTime)
	return parts.String()
}

func entryPhrases(entry keys.Row, showTime func(time.Time) string) (parts phrases) {
	switch {
	case entry.Outcome == rules.Superseded:
		parts.add("a newer call took its place")
	case entry.Outcome == rules.Ended:
		parts.add("never released")
	case entry.Reason == rules.ReasonUnreported, entry.Reason == rules.ReasonHook, entry.Reason == rules.ReasonTerminated:
		parts.add(entry.Detail)
	case entry.Reason == rules.ReasonUnseen:
		parts.add("died unseen, noticed " + showTime(entry.FinishedAt))
	case entry.Reason == rules.ReasonLost:
		parts.add("stopped when its lease was lost")
	case entry.Reason == rules.ReasonNotStarted:
		parts.add("could not be started")
		parts.addIf(entry.Detail != "", entry.Detail)
	case entry.Reason != "":
		parts.add(reasonOf(entry))
	}
	parts.addIf(entry.HolderPID != 0, fmt.Sprintf("held by pid %d on %s", entry.HolderPID, entry.Host))
	parts.addIf(entry.LockFile, lockFileWasHeld)
	if entry.Count > 1 {
		parts.add(fmt.Sprintf("%d times until %s", entry.Count, showTime(entry.LastAt)))
	}
	parts.addIf(entry.Attempts > 1, Counted(entry.Attempts, "attempt"))
	parts.addIf(entry.Job != "" && entry.Job != entry.ID, "job "+entry.Job)
	return parts
}

func reasonOf(entry keys.Row) string {
	if entry.OtherKey {
		return string(entry.Reason) + " on an --and-key"
	}
	return string(entry.Reason)
}
