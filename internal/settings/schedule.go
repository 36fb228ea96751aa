package settings

import (
	"errors"
	"time"

	"guard/internal/guard"
	"guard/internal/queue"
	"guard/internal/text"
)

// ScheduleOptions are those of schedule alone.
func (s *Settings) ScheduleOptions() []Option {
	job := &s.submission
	return group("Scheduling",
		Value("in", &job.Delay, Duration(0), "Run after DUR"),
		Value("at", &job.Spec.DueAt, Kind[time.Time]{"TIME", "'tomorrow 15:00'", parseTime}, "Run at TIME: 15:00, 3pm, 'fri 9:00', '2031-01-02 15:00'"),
		Switch("replace", &job.Replace, "Replace the key's pending job; with --in, a debounce"),
		Value("expire", &job.Spec.Expire, Duration(time.Nanosecond), "Skip the job if it cannot start within DUR of its time"),
		Switch("no-worker", &job.NoWorker, "Only store the job"),
		Value("workers", &job.PoolSize, PoolSize(), "Size of the pool, if this call starts the worker (default 4)"),
		List("env", &job.Spec.Env, Kind[text.Raw]{"NAME", "API_TOKEN", lookUpVariable}, "On Redis, send this variable with the job; repeatable"),
	)
}

// PoolSize is the kind of --workers.
func PoolSize() Kind[int] { return Count(1, maxPoolSize) }

// Submission is the job that schedule stores for a call.
func (s *Settings) Submission(spec guard.Spec, given Given) (queue.Submission, error) {
	job := s.submission
	if given("in") == given("at") {
		return job, errors.New("say when with exactly one of --in and --at; example: guard schedule --in 20m -- ./report.sh")
	}
	if given("wait") {
		// To a job, no --wait means forever, which --wait 0 must not.
		spec.Wait = max(spec.Wait, time.Nanosecond)
	}
	job.Spec.Call = spec
	return job, nil
}
