package cmd

import (
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"guard/internal/guard"
	"guard/internal/keeper"
	"guard/internal/pid"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) acquireCommand() *cobra.Command {
	script := os.Getppid()
	command := &cobra.Command{
		Use:   "acquire --key KEY [flags]",
		Short: "Hold a key for a part of a script, until guard release",
		Long: `The calling shell holds the key until it calls guard release or ends. The rules are those of run.
The exit status is 0 once the key is held, 75 if refused, and 125 for guard's own failure.`,
		Example: `  guard acquire --key deploy --wait 5m || exit
  ./migrate.sh
  guard release --key deploy --exit $?`,
		Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return a.acquire(command, script) },
	}
	command.Flags().SortFlags = false
	addFlags(command.Flags(), a.settings.RuleOptions()...)
	addFlags(command.Flags(), settings.Value("pid", &script, settings.Count(1, math.MaxInt32), "Hold it for this process, in place of the calling shell"))
	return command
}

func (a *app) acquire(command *cobra.Command, script int) error {
	spec, err := a.settings.Rules()
	if err != nil {
		return err
	} else if spec.Key == "" {
		return errors.New("acquire needs a key; example: guard acquire --key deploy")
	}
	keptFor, isKeeper := keeper.Script()
	if !isKeeper {
		return exitLike(keeper.Start(script))
	}
	if keptFor.Liveness() != pid.Alive {
		return fmt.Errorf("there is no process %d to hold the key, or it cannot be seen from here", keptFor.PID)
	}
	store, err := a.settings.Backend().Open()
	if err != nil {
		return err
	}
	surroundings := guard.Surroundings{Store: store, Progress: report.NewProgress(spec, nil), Environ: os.Environ(), Exempt: queue.IsServing}
	surroundings.Fallback, surroundings.FallbackNote = a.settings.Fallback()
	return exitAs(keeper.Keep(command.Context(), guard.NewSection(spec, keptFor, surroundings)))
}

// exitLike ends as a process did, if there is one.
func exitLike(ended *os.ProcessState, err error) error {
	if ended == nil {
		return err
	}
	if status, ok := ended.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exit{128 + int(status.Signal()), status.Signal()}
	}
	return exit{status: ended.ExitCode()}
}
