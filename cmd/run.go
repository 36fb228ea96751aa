package cmd

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"guard/internal/guard"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/rules"
	"guard/internal/secret"
	"guard/internal/state"
)

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] [--] COMMAND [ARG...]",
		Short: "Run a command now, if the key's rules allow it",
		Long: `Calls with the same key share its rules, and one of them runs at a time. A refused call says why,
and spends nothing. The exit status is the command's own, or 75 if refused, 124 if timed out, 125 for
guard's own failure, 126 if not executable and 127 if not found.

A settings file can hold any long flag and the command itself; see guard config --help.
"guard run backup" then runs the key backup. After --, a word is always a program.`,
		Example: `  guard run --key backup --cooldown 60s -- ./job.sh
  guard run -q --once-per day --timeout 2h --output-on-failure -- ./backup.sh
  guard run --key api --rate 20/s --concurrency 8 --wait forever -c 'curl -s "$URL"'`,
		RunE: a.run,
	}
	addCallFlags(command, a.settings.CallOptions(), a.settings.RunOptions())
	return command
}

func (a *app) run(command *cobra.Command, args []string) error {
	spec, err := a.spec(command, args)
	if err != nil {
		return err
	}
	if a.settings.Replaces() && !a.settings.Defer {
		return errors.New("--replace needs --defer, and then replaces pending jobs; to stop the run under way, use --cancel-in-progress")
	}
	open := queue.Open
	if a.settings.DryRun {
		spec.Wait = 0
	} else if a.settings.Defer {
		open = queue.OpenSigned
	}
	jobs, err := open(a.settings.Backend(), report.Warn)
	if errors.Is(err, secret.ErrUnreadable) && !a.settings.DryRun {
		// There is no store to record it in, but the hooks and the monitor must hear of it.
		call := guard.NewCall(spec, a.surroundings(spec, state.NopStore{}))
		return a.exitAs(call, call.Finish(nil, guard.NotStarted(err)))
	} else if err != nil {
		return err
	}
	if spec.Log && jobs.Store.Traits().Remote {
		// Each chunk of a log that is sent to a server leaves garbage, which would grow as large as the log's own buffers.
		debug.SetGCPercent(10)
	}
	call := guard.NewCall(spec, a.surroundings(spec, jobs.Store))
	if a.settings.DryRun {
		return a.dryRun(command.Context(), call)
	}
	jobs.ReviveStranded(command.Context())
	if a.settings.Defer {
		return a.runOrDefer(command.Context(), jobs, call)
	}
	return a.exitAs(call, guard.Run(command.Context(), call))
}

func (a *app) dryRun(ctx context.Context, call *guard.Call) error {
	plan, outcome := call.Preview(ctx)
	if outcome.Outcome == rules.Skipped {
		plan = "would be skipped: --skip-on lists " + string(outcome.Reason)
	}
	if plan == "" {
		call.Progress.Ended(call.Spec.Key, outcome)
	} else if !call.Spec.Quiet {
		report.Say(fmt.Sprintf("key %q %s", call.Spec.Key, plan))
	}
	if plan != "" && outcome.Outcome == guard.NoRun {
		outcome.Outcome, outcome.Reason = rules.Skipped, "dry-run"
	}
	return a.exitAs(call, outcome)
}

func (a *app) runOrDefer(ctx context.Context, jobs queue.Queue, call *guard.Call) error {
	outcome, job, err := jobs.RunOrDefer(ctx, call, a.settings.Replaces())
	switch {
	case err != nil:
		return err
	case job == nil:
		return a.exitAs(call, outcome)
	case !call.Spec.Quiet:
		report.Deferred(job, outcome.Refusal)
	}
	a.summary = call.Summarize(outcome)
	a.summary.Row.Outcome, a.summary.Row.ID, a.summary.Row.Job = guard.Deferred, job.Spec.ID, job.Spec.ID
	return nil
}
