package cmd

import (
	"syscall"

	"github.com/spf13/cobra"

	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/queue/worker"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) workerCommand() *cobra.Command {
	var w worker.Worker
	command := &cobra.Command{
		Use:   "worker [--workers N] [--until-idle]",
		Short: "Run due jobs, in the foreground",
		Long: `On files, guard starts workers by itself, so run one only at boot on a machine with no systemd.
On Redis, start one on each host that should take jobs. On TERM or INT it takes no more,
and waits for those running; after a second signal it leaves them to finish by themselves.`,
		Example: `  guard worker --until-idle
  GUARD_QUEUE_SECRET=... guard worker --redis redis://db1 --workers 8`,
		Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) (err error) {
			if w.Background {
				// A pipe or a lock that stayed open here would keep the worker's starter waiting.
				for _, fd := range proc.InheritedDescriptors() {
					_ = syscall.Close(fd)
				}
			}
			if w.Queue, err = queue.OpenSigned(a.settings.Backend(), report.Warn); err != nil {
				return err
			}
			return w.Main()
		},
	}
	addFlags(command.Flags(),
		settings.Value("workers", &w.PoolSize, settings.PoolSize(), "Jobs to run at once (default 4, and 64 for timed jobs)"),
		settings.Switch("until-idle", &w.UntilIdle, "Leave when no job is pending or running"),
		settings.Switch("background", &w.Background, "Set for the worker that schedule starts"))
	_ = command.Flags().MarkHidden("background")
	return command
}
