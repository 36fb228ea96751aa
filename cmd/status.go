package cmd

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"guard/internal/guard"
	"guard/internal/rules"
	"guard/internal/timespec"
)

// listingBatch is how many keys are sorted together. Longer listings stream, in flat memory.
const listingBatch = 5000

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "status [KEY] [--json]",
		Short: "Show whether a key would run now and, if not, why and when",
		Long:  "Judges by the rules of the key's latest call. It never waits for a run, and changes nothing.",
		Example: `  guard status
  guard status backup
  guard status backup --json`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 {
				return a.withKey(args[0], func(keys guard.Keys, key string) error { return showKey(keys, key, asJSON) })
			}
			keys, err := a.openKeys()
			if err != nil {
				return err
			}
			return listKeys(keys, asJSON)
		},
	}
	addJSONFlag(command, &asJSON)
	return command
}

func addJSONFlag(command *cobra.Command, asJSON *bool) {
	toggle(flagGroup{command.Flags(), "Flags"}, "json", asJSON, "Print JSON")
}

// withKey does the work of a command whose argument is a key.
func (a *app) withKey(argument string, work func(keys guard.Keys, key string) error) error {
	key, err := keyArgument(argument)
	if err != nil {
		return err
	}
	keys, err := a.openKeys()
	if err != nil {
		return err
	}
	return aboutKey(key, work(keys, key))
}

// inBatches passes views of all keys to emit, sorted within each batch.
func inBatches[T any](keys guard.Keys, view func(guard.Verdict) T, keyOf func(T) string, emit func([]T) error) error {
	var batch []T
	flush := func() error {
		slices.SortFunc(batch, func(a, b T) int { return cmp.Compare(keyOf(a), keyOf(b)) })
		defer func() { batch = batch[:0] }()
		return emit(batch)
	}
	err := keys.Each(func(v guard.Verdict) error {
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

func listKeys(keys guard.Keys, asJSON bool) error {
	out := newScreen()
	if asJSON {
		array := jsonArray[statusJSON]{screen: out}
		err := inBatches(keys, statusAsJSON, func(s statusJSON) string { return s.Key }, func(batch []statusJSON) error {
			return array.add(batch...)
		})
		if err != nil {
			return err
		}
		return array.finish()
	}
	listing := table{screen: out, header: []string{"KEY", "STATE", "NEXT RUN", "RUNNING", "WAITING", "QUOTA LEFT", "LAST RUN"}}
	return inBatches(keys, statusRow, func(r row) string { return r.cells[0] }, func(batch []row) error {
		listing.printRows(batch)
		return out.Flush()
	})
}

func verdictColour(v guard.Verdict) colour {
	switch v.Reason {
	case "":
		return green
	case rules.Paused:
		return red
	}
	return yellow
}

func statusRow(v guard.Verdict) row {
	next, last, quota := "-", "-", "-"
	if wait, known := v.RetryAfter(); known {
		next = "in " + timespec.Roughly(wait)
	} else if v.Allowed() {
		next = "now"
	}
	if result := v.Record.Last; result != nil {
		last = string(result.Outcome) + " " + ago(result.FinishedAt, v.Now)
	}
	if tightest, ok := tightestQuota(v); ok {
		quota = fmt.Sprintf("%d of %d", tightest.left, tightest.size)
	}
	return row{accent: verdictColour(v), accents: 1, cells: []string{
		v.Record.Key, cmp.Or(string(v.Reason), "allowed"), next,
		strconv.Itoa(len(v.Record.Holders)), strconv.Itoa(v.Ahead), quota, last,
	}}
}

// quotaView is a window or a bucket, as status shows it.
type quotaView struct {
	rule       rules.Reason
	quota      timespec.Quota
	left, size int
}

func quotasOf(v guard.Verdict) []quotaView {
	var views []quotaView
	for _, allowance := range v.Allowances() {
		views = append(views, quotaView{rules.Limit, allowance.Quota, allowance.Remaining, allowance.Count})
	}
	if policy := v.Record.Policy; policy.HasRate() {
		views = append(views, quotaView{rules.Rate, policy.Rate, v.Record.Bucket(policy, v.Now).Tokens(v.Now), policy.Burst})
	}
	return views
}

func tightestQuota(v guard.Verdict) (quotaView, bool) {
	quotas := quotasOf(v)
	if len(quotas) == 0 {
		return quotaView{}, false
	}
	return slices.MinFunc(quotas, func(a, b quotaView) int { return cmp.Compare(a.left, b.left) }), true
}
