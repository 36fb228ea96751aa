package cmd

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/timespec"
)

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] [--] COMMAND [ARG...]",
		Short: "Run a command now, if the key's rules allow it",
		Long: `All rules are judged in one atomic step, and a refused call spends nothing.
The exit status is the command's own, or 75 if refused, 124 if timed out, 125 for
guard's own failure, 126 if not executable and 127 if not found.`,
		Example: `  guard run --key backup --cooldown 60s -- ./job.sh
  guard run -q --once-per day --timeout 2h --output-on-failure -- ./backup.sh
  guard run --key api --rate 20/s --concurrency 8 --wait forever -c 'curl -s "$URL"'`,
	}
	flags := addSpecFlags(command)
	var dryRun, deferring bool
	group := flagGroup{command.Flags(), "When refused"}
	toggle(group, "defer", &deferring, "Schedule one run for the earliest allowed time, and exit 0")
	toggle(group, "dry-run", &dryRun, "Judge and report; run nothing and change nothing")
	command.RunE = func(command *cobra.Command, args []string) error {
		spec, err := flags.build(command, args)
		switch {
		case err != nil:
			return err
		case dryRun:
			return a.dryRun(spec)
		case deferring:
			return a.runOrDefer(spec)
		}
		store, err := a.openStore()
		if err != nil {
			return err
		}
		outcome, err := guard.Run(spec, a.sessionWithFallback(store, spec))
		return conclude(spec, outcome, err)
	}
	return command
}

func (a *app) session(store state.Store, spec guard.Spec) guard.Session {
	return guard.Session{
		Store: store, Signals: a.listen(), Environ: os.Environ(),
		Observer: &narrator{quiet: spec.Quiet, verbose: spec.Verbose, patience: spec.Wait},
	}
}

func (a *app) sessionWithFallback(store state.Store, spec guard.Spec) guard.Session {
	session := a.session(store, spec)
	switch {
	case a.onStoreError == "run":
		session.Fallback, session.FallbackNote = state.Nowhere{}, "running unguarded (--on-store-error run)"
	case a.onStoreError == "local" && a.usesRedis():
		if files, err := a.openFiles(); err == nil {
			session.Fallback, session.FallbackNote = files, "judging by the local files (--on-store-error local)"
		}
	}
	return session
}

// conclude says what there is to say about a run, and how guard is to end.
func conclude(spec guard.Spec, outcome guard.Outcome, err error) error {
	if err != nil {
		return err
	}
	report(spec, outcome)
	return exit{outcome.Status, outcome.Signal}
}

func report(spec guard.Spec, outcome guard.Outcome) {
	switch {
	case outcome.Cause != nil:
		say(outcome.Cause.Error())
	case outcome.Kind == rules.TimedOut:
		say(fmt.Sprintf("key %q timed out after %s", outcome.Key, timespec.FormatDuration(spec.Timeout)))
	case outcome.Kind == rules.Rejected:
		if !spec.Quiet {
			say(refusalLine(outcome.Refusal, spec.Wait))
		}
		if spec.RejectOutput != "" {
			_, _ = fmt.Fprintln(proc.Stdout, strings.TrimSuffix(string(spec.RejectOutput), "\n"))
		}
	}
}

func (a *app) dryRun(spec guard.Spec) error {
	keys, err := a.openKeys()
	if err != nil {
		return err
	}
	program, err := spec.Resolve()
	if err != nil {
		return err
	}
	verdict, err := keys.Preview(spec, os.Environ())
	if err != nil {
		return err
	}
	if !verdict.Allowed() {
		spec.Wait = 0
		return conclude(spec, guard.Outcome{Kind: rules.Rejected, Status: spec.RejectExit, Refusal: verdict}, nil)
	}
	if !spec.Quiet {
		say(fmt.Sprintf("key %q is allowed, and would run %s", spec.Key, program.Path))
	}
	return nil
}

func (a *app) runOrDefer(spec guard.Spec) error {
	jobs, err := a.openSignedQueue()
	if err != nil {
		return err
	}
	// A command that is not found is the run's to report.
	_, _ = spec.Resolve()
	session := a.sessionWithFallback(jobs.Store, spec)
	session.WillDefer = true
	session.Admitted = func(store state.Store, calledAt time.Time) error {
		if err := (queue.Queue{Store: store, Warn: warn}).DropDeferred(spec.Key, calledAt); err != nil {
			warn(fmt.Errorf("an earlier deferred run may still follow this one: %w", err))
		}
		return nil
	}
	outcome, err := guard.Run(spec, session)
	if err != nil || outcome.Kind != rules.Rejected {
		return conclude(spec, outcome, err)
	}
	if outcome.FellBack {
		files, err := a.openFiles()
		if err != nil {
			return err
		}
		jobs = queue.Queue{Store: files, Warn: warn}
	}
	spec.Wait, spec.Jitter = 0, 0
	order := queue.Order{Spec: spec, Deferred: true, CreatedAt: outcome.CalledAt, DueAt: outcome.Refusal.NotBefore}
	job, err := a.submit(jobs, submission{order: order, workers: queue.DefaultPoolSize})
	if err != nil || spec.Quiet {
		return err
	}
	line := fmt.Sprintf("key %q deferred as job %s: %s", spec.Key, job.Order.ID, explain(outcome.Refusal))
	if job.Order.Origin == nil {
		line += "; it will run in a worker's directory and environment, not these"
	}
	say(line)
	return nil
}
