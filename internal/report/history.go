package report

import (
	"fmt"
	"strconv"
	"strings"

	"guard/internal/keys"
	"guard/internal/rules"
	"guard/internal/timespec"
)

const lockFileWasHeld = "the lock file was held"

type entryJSON struct {
	At         *string       `json:"at"`
	Outcome    rules.Outcome `json:"outcome"`
	Reason     *string       `json:"reason"`
	ExitCode   *int          `json:"exit_code"`
	Count      int           `json:"count"`
	LastAt     *string       `json:"last_at,omitempty"`
	FinishedAt *string       `json:"finished_at,omitempty"`
	Attempts   int           `json:"attempts,omitempty"`
	Host       string        `json:"host,omitempty"`
	Job        string        `json:"job,omitempty"`
	HolderPID  int           `json:"holder_pid,omitempty"`
}

func printHistoryJSON(entries []keys.Entry) error {
	array := jsonArray[entryJSON]{screen: newScreen()}
	for _, e := range entries {
		entry := entryJSON{
			At: jsonTime(e.At), Outcome: e.Outcome, Reason: orNull(e.Reason), ExitCode: e.ExitCode, Count: e.Count,
			FinishedAt: jsonTime(e.FinishedAt), Attempts: e.Attempts, Host: e.Host, Job: e.Job, HolderPID: e.HolderPID,
		}
		if e.Outcome == rules.Rejected {
			entry.LastAt = jsonTime(e.LastAt)
		}
		if err := array.add(entry); err != nil {
			return err
		}
	}
	return array.finish()
}

// History lists runs and refusals.
func History(entries []keys.Entry, asJSON bool) error {
	if asJSON {
		return printHistoryJSON(entries)
	}
	rows := make([]row, len(entries))
	for i, entry := range entries {
		took := "-"
		if entry.ExitCode != nil && entry.Outcome != rules.Errored {
			took = timespec.Elapsed(entry.FinishedAt.Sub(entry.At))
		}
		rows[i] = row{accent: outcomeColour(entry.Outcome), accents: 1, cells: []string{
			localTime(entry.At), string(entry.Outcome), exitCell(entry.ExitCode), took, describeEntry(entry),
		}}
	}
	listing := table{screen: newScreen(), header: []string{"WHEN", "OUTCOME", "EXIT", "TOOK", "DETAIL"}}
	listing.printRows(rows)
	return listing.Flush()
}

func exitCell(code *int) string {
	if code == nil {
		return "-"
	}
	return strconv.Itoa(*code)
}

func describeEntry(entry keys.Entry) string {
	var parts []string
	add := func(applies bool, part string) {
		if applies {
			parts = append(parts, part)
		}
	}
	switch entry.Reason {
	case keys.ReasonUnseen:
		add(true, "died unseen, noticed "+localTime(entry.FinishedAt))
	case keys.ReasonLost:
		add(true, "stopped when its lease was lost")
	case keys.ReasonNotStarted:
		add(true, "could not be started")
	default:
		add(entry.Reason != "", entry.Reason)
	}
	add(entry.HolderPID != 0, fmt.Sprintf("held by pid %d on %s", entry.HolderPID, entry.Host))
	add(entry.LockFile, lockFileWasHeld)
	add(entry.Count > 1, fmt.Sprintf("%d times until %s", entry.Count, localTime(entry.LastAt)))
	add(entry.Attempts > 1, Counted(entry.Attempts, "attempt"))
	add(entry.Job != "", "job "+entry.Job)
	return strings.Join(parts, ", ")
}
