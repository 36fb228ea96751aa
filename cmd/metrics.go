package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"guard/internal/inspect"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) metricsCommand() *cobra.Command {
	var labels []report.Label
	command := &cobra.Command{
		Use:   "metrics [--label NAME=VALUE]",
		Short: "Print every key's state in Prometheus's text format",
		Long:  "Made for node_exporter's textfile collector, which should be given the file whole, by a rename within its directory.",
		Example: `  cd /var/lib/prometheus/node-exporter
  guard metrics --label user="$USER" > guard.tmp && mv guard.tmp guard.prom`,
		Args: takes(0, 0),
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, _ []string) error {
			var unreadable int
			jobs.Warn = func(err error) {
				report.Warn(err)
				unreadable++
			}
			return report.Metrics(keysOf(ctx, inspect.Selection{Overview: a.overview(jobs)}), labels, &unreadable)
		}),
	}
	kind := settings.Kind[report.Label]{Placeholder: "NAME=VALUE", Example: "user=alice", Parse: report.ParseLabel}
	addFlags(command.Flags(), settings.List("label", &labels, kind, "Add a label to every sample"))
	return command
}
