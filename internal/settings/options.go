package settings

import (
	"slices"
	"time"

	"guard/internal/guard"
	"guard/internal/rules"
	"guard/internal/state/backend"
	"guard/internal/text"
	"guard/internal/timespec"
)

const (
	maxCount    = 1_000_000_000
	maxRetries  = 1_000_000
	maxPoolSize = 1000
)

// ScriptOption is the long name of -c, as in flock(1).
const ScriptOption = "command"

// StoreOptions are those of every command.
func (s *Settings) StoreOptions() []Option {
	return group("Store",
		Value("state-dir", &s.store.StateDir, path("DIR", "/var/lib/guard"), "Keep state here (GUARD_STATE_DIR; default ~/.local/state/guard)"),
		Value("redis", &s.store.Redis, Kind[string]{"URL", "redis://db1:6379", nonEmpty[string]}, "Share keys and jobs between hosts (GUARD_REDIS, GUARD_REDIS_PASSWORD)"),
		Value("lease", &s.store.Lease, Duration(backend.MinLease), "On Redis, how long a silent holder keeps its slot (default 15s)"),
		Value("on-store-error", &s.onStoreError, Choice("fail", "local", "run"), "When run cannot use the store: exit 125 (default), use local files, or run unguarded"),
	)
}

// CallOptions are those that run and schedule share.
func (s *Settings) CallOptions() []Option {
	spec, policy := &s.spec, &s.spec.Policy
	duration := Duration(0)
	hook := Kind[text.Raw]{"STRING", "'logger backup'", verbatim[text.Raw]}
	return slices.Concat(group("Rules",
		Value("key,k", &spec.Key, Kind[string]{"KEY", "backup", ParseKey}, "Calls with the same key share the rules (default: derived from the command)"),
		Value("concurrency", &policy.Concurrency, orWord(Count(1, maxCount), "unlimited", rules.Unlimited), "Runs at once (default 1)"),
		Value("cooldown", &policy.Cooldown, duration, "Pause after a run ends"),
		Value("failure-cooldown", &policy.FailureCooldown, duration, "Replaces --cooldown after a failed run"),
		Value("once-per", &policy.OncePer, Kind[timespec.Period]{"PERIOD", "day", parsePeriod}, "One successful run per calendar minute, hour, day, week or month"),
		List("limit", &policy.Limits, Kind[timespec.Quota]{"N/DUR", "10/1m", parseLimit}, "At most N starts in any DUR; repeatable"),
		List("rate", &s.rates, Kind[timespec.Quota]{"N/DUR", "10/1m", timespec.ParseQuota}, "Token bucket: N starts per DUR, evenly paced"),
		Value("burst", &policy.Burst, Count(1, maxCount), "Starts that --rate allows in a row (default 1)"),
		Value("lock-file", &s.lockFile, path("PATH", "/run/lock/backup.lock"), "Also hold flock(2) on PATH, to exclude flock(1)"),
		Value("forget-after", &policy.ForgetAfter, duration, "Drop the key this long after its rules stop needing it (default 90d)"),
	), group("When refused",
		Value("wait,w", &spec.Wait, orWord(duration, "forever", guard.Forever), "Queue up, first come first served"),
		Value("reject-exit,E", &spec.RejectExit, Count(0, 255), "Exit with N instead of 75"),
		Value("reject-output", &spec.RejectOutput, Kind[text.Raw]{"TEXT", "skipped", verbatim[text.Raw]}, "Print TEXT on stdout"),
		Switch("quiet,q", &spec.Quiet, "Print no refusal line"),
		Switch("verbose,v", &spec.Verbose, "Explain each step"),
	), group("Execution",
		Value(ScriptOption+",c", &spec.Script, Kind[text.Raw]{"STRING", "'make | tee log'", nonEmpty[text.Raw]}, "Run a command string, as /bin/sh would"),
		Value("timeout", &spec.Timeout, duration, "Send TERM to the command and all its descendants after DUR"),
		Value("kill-after", &spec.KillAfter, duration, "Send KILL this long after TERM (default 10s)"),
		Value("retry", &spec.Retries, Count(0, maxRetries), "Make up to N more attempts"),
		Value("retry-delay", &spec.RetryDelay, duration, "The first delay between attempts, which then doubles (default 1s)"),
		Value("jitter", &spec.Jitter, duration, "Sleep a random time up to DUR before asking"),
		Switch("output-on-failure", &spec.OutputOnFailure, "Hold the output, and show it only if the run fails"),
	), group("Hooks",
		Value("on-success", &spec.OnSuccess, hook, "Run after a success, before the slot is freed"),
		Value("on-failure", &spec.OnFailure, hook, "Run after a failure, a timeout, a failed start or a store error"),
		Value("on-rejected", &spec.OnRejected, hook, "Run after a refusal"),
		Value("hook-timeout", &spec.HookTimeout, duration, "Stop a hook after DUR (default 60s)"),
	))
}

// RunOptions are those of run alone.
func (s *Settings) RunOptions() []Option {
	return group("When refused",
		Switch("defer", &s.Defer, "Schedule one run for the earliest allowed time, and exit 0"),
		Switch("dry-run", &s.DryRun, "Judge and report; run nothing and change nothing"),
	)
}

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
