package cmd

import (
	"cmp"
	"errors"
	"math"
	"os"

	"github.com/spf13/cobra"

	"guard/internal/guard"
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
	script, isKeeper := section.Script()
	if err := a.settings.CheckHold(holder != 0); err != nil {
		return err
	}
	hold := a.settings.Hold
	if !isKeeper {
		if jobs, err := queue.Open(a.settings.Backend(), report.Warn); err == nil {
			jobs.ReviveStranded(command.Context())
		}
	}
	if !isKeeper && hold.Owner == "" {
		summary, status, err := section.Start(command.Context(), holder, a.listen())
		a.summary = summary
		return cmp.Or[error](err, exit{status: status})
	}
	signals := a.listen()
	spec, err := a.settings.Rules()
	if err != nil {
		return err
	} else if spec.Key == "" {
		return errors.New("acquire needs a key; example: guard acquire --key deploy")
	}
	store, err := a.settings.Backend().Open()
	if err != nil {
		return err
	}
	surroundings := guard.Surroundings{
		Store: store, Progress: report.NewProgress(spec, nil), Signals: signals, Environ: os.Environ(), Exempt: queue.IsServing,
	}
	surroundings.Fallback, surroundings.FallbackNote = a.settings.Fallback()
	if hold.Owner != "" {
		call := section.NewHold(spec, hold.Owner, hold.For, surroundings)
		return a.exitAs(call, section.Hold(command.Context(), call))
	}
	call := section.NewCall(spec, script, surroundings)
	return a.exitAs(call, section.Keep(command.Context(), call))
}
