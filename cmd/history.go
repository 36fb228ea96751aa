package cmd

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"guard/internal/guard"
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

func (a *app) historyCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "history KEY [--json]",
		Short: "List a key's runs and refusals, oldest first",
		Long:  "At least the last 1,000 runs are kept, and as many rows of refusals. Like refusals with no run between them are one row.",
		Example: `  guard history backup
  guard history backup --json`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: func(_ *cobra.Command, args []string) error {
			return a.withKey(args[0], func(keys guard.Keys, key string) error {
				entries, err := keys.History(key)
				if err != nil {
					return err
				}
				if asJSON {
					return printHistoryJSON(entries)
				}
				return printHistory(entries)
			})
		},
	}
	addJSONFlag(command, &asJSON)
	return command
}

func printHistoryJSON(entries []guard.Entry) error {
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

func printHistory(entries []guard.Entry) error {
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

func describeEntry(entry guard.Entry) string {
	var parts []string
	add := func(applies bool, part string) {
		if applies {
			parts = append(parts, part)
		}
	}
	switch entry.Reason {
	case guard.ReasonUnseen:
		add(true, "died unseen, noticed "+localTime(entry.FinishedAt))
	case guard.ReasonLost:
		add(true, "stopped when its lease was lost")
	case guard.ReasonNotStarted:
		add(true, "could not be started")
	default:
		add(entry.Reason != "", entry.Reason)
	}
	add(entry.HolderPID != 0, fmt.Sprintf("held by pid %d on %s", entry.HolderPID, entry.Host))
	add(entry.LockFile, lockFileWasHeld)
	add(entry.Count > 1, fmt.Sprintf("%d times until %s", entry.Count, localTime(entry.LastAt)))
	add(entry.Attempts > 1, counted(entry.Attempts, "attempt"))
	add(entry.Job != "", "job "+entry.Job)
	return strings.Join(parts, ", ")
}
