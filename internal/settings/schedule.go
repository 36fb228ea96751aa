package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"guard/internal/guard"
	"guard/internal/queue"
	"guard/internal/state"
)

const maxPrerequisites = 1000

// timeOptions say when a job is due.
func (s *Settings) timeOptions() []Option {
	job := &s.submission
	return group("Scheduling",
		Value("in", &job.Delay, Duration(0), "Run after DUR"),
		Value("at", &job.Spec.DueAt, newKind(Timing, "TIME", "'tomorrow 15:00'", parseTime), "Run at TIME: 15:00, 3pm, 'fri 9:00', '2031-01-02 15:00'"),
	)
}

// ScheduleOptions are those that schedule has, and run has not.
func (s *Settings) ScheduleOptions() []Option {
	job := &s.submission
	return append(s.timeOptions(), group("Scheduling",
		repeatable(newOption("after", newKind(Word, "ID", "7f3k2a", parseJobIDs), "Run once that job has succeeded; repeatable",
			func(ids []string) { job.Spec.After = append(job.Spec.After, ids...) })),
		Switch("replace", &job.Replace, "Replace the key's pending jobs; with --in, a debounce"),
		Value("max-delay", &job.MaxDelay, Duration(time.Nanosecond), "With --replace, run no later than DUR after the first call"),
		Value("expire", &job.Spec.Expire, Duration(time.Nanosecond), "Skip the job if it cannot start within DUR of its time"),
		Switch("no-worker", &job.NoWorker, "Only store the job"),
		Value("workers", &job.Spec.Workers, orWord(PoolSize(), "unlimited", queue.UnlimitedPool), "Start the job while fewer than N run (default 4, or 64 if timed)"),
	)...)
}

// PoolSize is the kind of a worker's --workers.
func PoolSize() Kind[int] { return Count(1, maxPoolSize) }

// parseJobIDs takes one id or several, as a script may have collected them.
func parseJobIDs(list string) ([]string, error) {
	ids := strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(ids) == 0 || slices.ContainsFunc(ids, func(id string) bool { return !state.ValidID(id) }) {
		return nil, errors.New("it takes the id that guard schedule printed")
	}
	return ids, nil
}

// Submission is the job that schedule stores for a call.
func (s *Settings) Submission(spec guard.Spec, given Given) (queue.Submission, error) {
	job := s.submission
	job.Spec.After = slices.Compact(slices.Sorted(slices.Values(job.Spec.After)))
	switch {
	case given("in") && given("at"), !given("in") && !given("at") && len(job.Spec.After) == 0:
		return job, errors.New("say when with exactly one of --in and --at, or with --after; example: guard schedule --in 20m -- ./report.sh")
	case len(job.Spec.After) > maxPrerequisites:
		return job, fmt.Errorf("--after takes at most %d jobs", maxPrerequisites)
	case job.MaxDelay > 0 && !job.Replace:
		return job, errors.New("--max-delay needs --replace; example: guard schedule --replace --in 2s --max-delay 1m -- make")
	}
	if given("wait") {
		// To a job, no --wait means forever, which --wait 0 must not.
		spec.Wait = max(spec.Wait, time.Nanosecond)
	}
	job.Spec.Call, job.Spec.Env = spec, spec.Sent
	return job, s.checkSent()
}

// RescheduleOptions say where reschedule moves a job.
func (s *Settings) RescheduleOptions() []Option {
	return append(s.timeOptions(), group("Scheduling", Switch("first", &s.submission.First, "Put it ahead of its key's other jobs"))...)
}

// NewTime is the time to which reschedule moves a job.
func (s *Settings) NewTime(given Given) (queue.Submission, error) {
	if isTimed := given("in") || given("at"); given("in") && given("at") || isTimed == s.submission.First {
		return s.submission, errors.New("say when with exactly one of --in, --at and --first; example: guard reschedule 7f3k2a --in 20m")
	}
	return s.submission, nil
}

// SecretsOf is the ping and the variables that the settings give a key. A job that runs again needs them anew.
func (s *Settings) SecretsOf(key string) (guard.Spec, error) {
	_, err := s.Configure(Invocation{Key: key, Has: func(name string) bool { return name == "ping" || name == "env" }, Given: func(string) bool { return false }})
	set, _ := s.splitVariables()
	return guard.Spec{Ping: s.spec.Ping, Env: set}, err
}

// Replaces reports whether the call has --replace.
func (s *Settings) Replaces() bool { return s.submission.Replace }
