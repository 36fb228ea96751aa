package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/text"
	"guard/internal/timespec"
)

// submission is a job to store, and what to do about it.
type submission struct {
	order queue.Order
	delay time.Duration
	// sent are the variables of --env, as NAME=value.
	sent     []text.Raw
	replace  bool
	noWorker bool
	workers  int
}

func (a *app) scheduleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "schedule (--in DUR | --at TIME) [flags] [--] COMMAND [ARG...]",
		Short: "Run a command later",
		Long: `Stores a job, prints its id, and starts a background worker if none runs. The job keeps
this directory, environment and umask. When due, it waits for its turn under the key's rules.`,
		Example: `  guard schedule --in 20m -- ./report.sh
  guard schedule --at 'tomorrow 15:00' --key backup --timeout 1h -- ./backup.sh
  guard schedule --replace --in 2s --key rebuild -- make`,
	}
	s := submission{workers: queue.DefaultPoolSize}
	group := flagGroup{command.Flags(), "Scheduling"}
	option(group, "in", &s.delay, durationKind(0), "Run after DUR")
	option(group, "at", &s.order.DueAt, kind[time.Time]{"TIME", "'tomorrow 15:00'", parseTime}, "Run at TIME: 15:00, 3pm, 'fri 9:00', '2031-01-02 15:00'")
	toggle(group, "replace", &s.replace, "Replace the key's pending job; with --in, a debounce")
	option(group, "expire", &s.order.Expire, durationKind(time.Nanosecond), "Skip the job if it cannot start within DUR of its time")
	toggle(group, "no-worker", &s.noWorker, "Only store the job")
	option(group, "workers", &s.workers, countKind(1, maxPoolSize), "Size of the pool, if this call starts the worker (default 4)")
	repeatable(group, "env", &s.sent, kind[text.Raw]{"NAME", "API_TOKEN", lookUpVariable}, "On Redis, send this variable with the job; repeatable")
	flags := addSpecFlags(command)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if command.Flags().Changed("in") == command.Flags().Changed("at") {
			return errors.New("say when with exactly one of --in and --at; example: guard schedule --in 20m -- ./report.sh")
		}
		if s.order.Spec, err = flags.build(command, args); err != nil {
			return err
		}
		if command.Flags().Changed("wait") {
			// To a job, no --wait means forever, which --wait 0 must not.
			s.order.Spec.Wait = max(s.order.Spec.Wait, time.Nanosecond)
		}
		return a.schedule(s)
	}
	return command
}

func parseTime(text string) (time.Time, error) {
	return timespec.ParseTime(text, time.Now(), timespec.ZoneName())
}

func lookUpVariable(name string) (text.Raw, error) {
	name = strings.TrimSpace(name)
	value, isSet := os.LookupEnv(name)
	switch {
	case strings.Contains(name, "="):
		return "", errSecretValue
	case name == queue.SecretVariable:
		return "", errors.New("the secret is never passed to jobs")
	case !isSet:
		return "", errors.New("no such variable is exported")
	}
	return text.Raw(name + "=" + value), nil
}

func (a *app) schedule(s submission) error {
	jobs, err := a.openSignedQueue()
	if err != nil {
		return err
	}
	spec := &s.order.Spec
	// On Redis, the command need exist only on the workers.
	if _, err := spec.Resolve(); err != nil && !a.usesRedis() {
		return err
	}
	// Jitter moves the due time, so that it does not occupy a worker.
	s.delay, spec.Jitter = s.delay+rand.N(spec.Jitter+1), 0
	zone := time.Local
	if !s.order.DueAt.IsZero() {
		zone = s.order.DueAt.Location()
	}
	job, err := a.submit(jobs, s)
	if err != nil {
		return err
	}
	order := job.Order
	if !spec.Quiet {
		say(fmt.Sprintf("job %s is due at %s, in %s", order.ID,
			order.DueAt.In(zone).Format("Mon 2006-01-02 15:04:05 MST (-07:00)"),
			timespec.Roughly(order.DueAt.Sub(order.CreatedAt)-time.Millisecond)))
	}
	if _, err := fmt.Fprintln(proc.Stdout, order.ID); err != nil {
		warn(fmt.Errorf("job %s is stored, but its id could not be printed: %w", order.ID, err))
	}
	return nil
}

// submit stores a job and sees to a worker. Once the job is stored, every fault is only a warning:
// a caller that saw a failure would schedule it again.
func (a *app) submit(jobs queue.Queue, s submission) (*queue.Job, error) {
	files, isLocal := jobs.Store.(*filestore.Store)
	if !isLocal {
		s.order.Env, s.order.Lease = s.sent, a.Lease
	} else {
		dir, err := os.Getwd()
		if err != nil {
			return nil, fmt.Errorf("a job runs in the current directory, which cannot be found: %w", err)
		}
		umask := syscall.Umask(0o077)
		syscall.Umask(umask)
		s.order.Origin = &queue.Origin{Dir: text.Raw(dir), Umask: umask}
		s.order.Env = text.Convert[text.Raw](guard.Without(os.Environ(), queue.SecretVariable))
	}
	job, err := jobs.Add(s.order, s.delay)
	if errors.Is(err, state.ErrUnavailable) && job.Signature != "" {
		// It was signed, and so sent.
		return nil, fmt.Errorf("%w; job %s may have been stored, so look in guard jobs before trying again", err, job.Order.ID)
	} else if err != nil {
		return nil, err
	}
	replaced, err := jobs.File(job, s.replace)
	if err != nil {
		warn(fmt.Errorf("job %s is stored, but may not replace or be replaced: %w", job.Order.ID, err))
	}
	if s.replace && len(replaced) > 0 && !s.order.Spec.Quiet {
		say(fmt.Sprintf("job %s replaces %s", job.Order.ID, strings.Join(replaced, ", ")))
	}
	hasWorker, err := jobs.WakeWorkers()
	switch {
	case hasWorker && !isLocal:
		err = cmp.Or(err, jobs.CheckSecret())
	case hasWorker || s.noWorker:
	case isLocal:
		err = a.startWorker(files, s.workers)
	default:
		err = cmp.Or(err, errNoWorker)
	}
	if err != nil {
		warn(fmt.Errorf("job %s is stored, but %w", job.Order.ID, err))
	}
	jobs.Sweep()
	return job, nil
}
