package cmd

import (
	"cmp"
	"errors"
	"math"

	"github.com/spf13/cobra"

	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/section"
	"guard/internal/settings"
)

func (a *app) acquireCommand() *cobra.Command {
	var holder int
	command := &cobra.Command{
		Use:   "acquire --key KEY [flags]",
		Short: "Hold a key for a part of a script, until guard release",
		Long: `The calling shell holds the key until it calls guard release or ends. The rules are those of run.
In a subshell, that subshell is the holder; --pid $$ names the script itself.
With --owner and --for, the key is held for that long with no process, as between the steps of a pipeline.
The exit status is 0 once the key is held, 75 if refused, and 125 for guard's own failure.`,
		Example: `  guard acquire --key deploy --wait 5m || exit
  ./migrate.sh
  guard release --key deploy --exit $?`,
		Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return a.acquire(command, holder) },
	}
	command.Flags().SortFlags = false
	addFlags(command.Flags(), append(a.settings.RuleOptions(), a.settings.ResultOption())...)
	addFlags(command.Flags(), a.settings.AlertOptions()...)
	command.Flags().Lookup("key").Usage = "Calls with the same key share the rules"
	process := settings.Count(1, math.MaxInt32)
	process.Placeholder = "PID"
	addFlags(command.Flags(), settings.Value("pid", &holder, process, "Hold it for this process, in place of the calling shell"))
	addFlags(command.Flags(), a.settings.HoldOptions()...)
	return command
}

func (a *app) acquire(command *cobra.Command, holder int) error {
	ctx, hold, signals := command.Context(), a.settings.Hold, a.listen()
	spec, err := a.settings.Rules()
	if err = cmp.Or(err, a.settings.CheckHold(holder != 0)); err != nil {
		return err
	} else if spec.Key == "" {
		return errors.New("acquire needs a key; example: guard acquire --key deploy")
	}
	jobs, err := queue.Open(a.settings.Backend(), report.Warn)
	if err != nil {
		return err
	}
	if script, isKeeper := section.Script(); isKeeper {
		call := section.NewCall(spec, script, a.surroundings(spec, jobs.Store))
		return a.exitAs(call, section.Keep(ctx, call))
	}
	jobs.ReviveStranded(ctx)
	if hold.Owner != "" {
		call := section.NewHold(spec, hold.Owner, hold.For, a.surroundings(spec, jobs.Store))
		return a.exitAs(call, section.Hold(ctx, call))
	}
	var status int
	a.summary, status, err = section.Start(ctx, holder, signals)
	return cmp.Or[error](err, exit{status: status})
}
