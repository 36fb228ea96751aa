package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"guard/internal/queue"
	"guard/internal/report"
)

func (a *app) metricsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "metrics",
		Short:   "Print every key's state in Prometheus's text format",
		Long:    "Made for node_exporter's textfile collector, which should be given the file whole, by a rename.",
		Example: "  guard metrics > guard.tmp && mv guard.tmp /var/lib/prometheus/node-exporter/guard.prom",
		Args:    takes(0, 0),
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, _ []string) error {
			return report.Metrics(allKeys(ctx, jobs.Keys()))
		}),
	}
}
