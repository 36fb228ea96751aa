package settings

import (
	"slices"
	"time"

	"guard/internal/ping"
	"guard/internal/rules"
	"guard/internal/state/backend"
	"guard/internal/text"
	"guard/internal/timespec"
)

const (
	maxCount    = 1_000_000_000
	maxRetries  = 1_000_000
	maxSlots    = 1000
	maxPoolSize = 1000
)

// ScriptOption is the long name of -c, as in flock(1).
const ScriptOption = "command"

const storeGroup = "Store"

// Options is the whole table.
func (s *Settings) Options() []Option {
	if s.options == nil {
		s.options = slices.Concat(s.CallOptions(), s.RunOptions(), s.ScheduleOptions(), s.HoldOptions(), s.StoreOptions())
		// run and schedule both have --replace.
		seen := map[string]bool{}
		s.options = slices.DeleteFunc(s.options, func(option Option) (isRepeated bool) {
			isRepeated, seen[option.Name] = seen[option.Name], true
			return isRepeated
		})
	}
	return s.options
}

// StoreOptions are those of every command.
func (s *Settings) StoreOptions() []Option {
	return group(storeGroup,
		Value("state-dir", &s.store.StateDir, path("DIR", "/var/lib/guard"), "Keep state here (GUARD_STATE_DIR; default ~/.local/state/guard)"),
		Value("redis", &s.store.Redis, secretURL("redis://db1:6379", nil), "Share keys and jobs between hosts (GUARD_REDIS, GUARD_REDIS_PASSWORD)"),
		Value("lease", &s.store.Lease, Duration(backend.MinLease), "On Redis, how long a silent holder keeps its slot (default 2m)"),
		Value("on-store-error", &s.onStoreError, Choice("fail", "local", "run"), "When run cannot use the store: exit 125 (default), use local files, or run unguarded"),
		Value("config", &s.configPath, path("PATH", "/srv/guard.toml"), "Read settings from this file alone (GUARD_CONFIG); see guard config"),
	)
}

// RuleOptions are those of every command that asks for a slot.
func (s *Settings) RuleOptions() []Option {
	spec, duration := &s.spec, Duration(0)
	key := newKind(Text, "KEY", "backup", ParseKey)
	return slices.Concat(group("Rules",
		Value("key,k", &spec.Key, key, "Calls with the same key share the rules (default: derived from the command)"),
		rule(s, "concurrency", orWord(Count(1, maxCount), "unlimited", rules.Unlimited), "Runs at once (default 1)",
			func(c *claimDraft, n int) { c.Policy.Concurrency = n }),
		rule(s, "cooldown", duration, "Pause after a run ends",
			func(c *claimDraft, span time.Duration) { c.Policy.Cooldown = span }),
		rule(s, "failure-cooldown", spanRange("1m..1h"), "Replaces --cooldown after a failed run; a range doubles with each failure in a row",
			func(c *claimDraft, spans growing) { c.failureCooldown = &spans }),
		rule(s, "once-per", newKind(Word, "PERIOD", "day", parsePeriod), "One successful run per calendar minute, hour, day, week or month, per span such as 6h, or forever",
			func(c *claimDraft, period timespec.Period) { c.Policy.OncePer = period }),
		repeatable(rule(s, "limit", newKind(Timing, "N/DUR", "10/1m", timespec.ParseQuota), "At most N starts in any DUR; repeatable",
			func(c *claimDraft, limit timespec.Quota) { c.Policy.Limits = append(c.Policy.Limits, limit) })),
		rule(s, "rate", newKind(Timing, "N/DUR", "10/1m", timespec.ParseRate), "Token bucket: N starts per DUR, evenly paced",
			func(c *claimDraft, rate timespec.Quota) { c.rates = append(c.rates, rate) }),
		rule(s, "burst", Count(1, timespec.MaxCount), "Starts that --rate allows in a row (default 1)",
			func(c *claimDraft, n int) { c.Policy.Burst = n }),
		rule(s, "cost", Count(1, timespec.MaxCount), "Spend N of each --limit and of the --rate (default 1)",
			func(c *claimDraft, n int) { c.Cost = n }),
		rule(s, "slots", Count(1, maxSlots), "Take N of the key's slots at once (default 1)",
			func(c *claimDraft, n int) { c.Slots = n }),
		rule(s, "expect-every", duration, "The key is overdue when no success has ended for DUR; 0 ends that",
			func(c *claimDraft, span time.Duration) { c.ExpectEvery = &span }),
		rule(s, "forget-after", duration, "Drop the key this long after its rules stop needing it (default 90d)",
			func(c *claimDraft, span time.Duration) { c.Policy.ForgetAfter = span }),
		repeatable(newOption("and-key", key, "A further key, judged and charged in the same step; the rule flags after it are its own", s.addClaim)),
		List("lock-file", &s.lockFiles, path("PATH", "/run/lock/backup.lock"), "Also hold flock(2) on PATH, to exclude flock(1); repeatable"),
		Switch("force", &spec.Force, "Ignore the cooldown, the period and quotas, but no holder or pause"),
	), group("When refused",
		Value("wait,w", &spec.Wait, orForever(duration), "Queue up, first come first served"),
		Switch("cancel-in-progress", &spec.CancelInProgress, "Stop the run under way, and take its place"),
		Value("reject-exit,E", &spec.RejectExit, Count(0, 255), "Exit with N instead of 75"),
		Value("reject-output", &spec.RejectOutput, newKind(Text, "TEXT", "skipped", verbatim[text.Raw]), "Print TEXT on stdout"),
		Switch("quiet,q", &spec.Quiet, "Print no refusal line"),
		Switch("verbose,v", &spec.Verbose, "Explain each step"),
	))
}

// CallOptions are those that run and schedule share.
func (s *Settings) CallOptions() []Option {
	spec, duration := &s.spec, Duration(0)
	return slices.Concat(s.RuleOptions(), group("Execution",
		Value(ScriptOption+",c", &spec.Script, newKind(Text, "STRING", "'make | tee log'", nonEmpty[text.Raw]), "Run a command string, as /bin/sh would"),
		Value("shell", &spec.Shell, newKind(Text, "WORDS", "'bash -o pipefail'", parseShell), "Run command strings and hooks with this, in place of /bin/sh"),
		Value("dir", &spec.Dir, newKind(Path, "PATH", "/srv/app", parsePath[text.Raw]), "Run the command and its hooks in this directory"),
		List("env", &s.variables, newKind(Variable, "NAME[=VALUE]", "LANG=C.UTF-8", parseVariable), "Set a variable; NAME alone sends yours with a job on Redis; repeatable"),
		List("env-file", &spec.EnvFiles, newKind(Path, "PATH", "/etc/backup.env", parsePath[text.Raw]), "Read NAME=VALUE lines when the command starts; repeatable"),
		Value("timeout", &spec.Timeout, duration, "Send TERM to the command and all its descendants after DUR"),
		Value("kill-after", &spec.KillAfter, orForever(duration), "Send KILL this long after TERM (default 10s)"),
		Value("signal", &spec.Signal, newKind(Word, "NAME", "INT", parseSignal), "What a timeout or a cancel sends in place of TERM"),
		List("success-exit", &s.successExit, statuses(false), "These exit statuses count as success too"),
		List("skip-on", &s.skipOn, newKind(Word, "LIST", "period,paused,3", parseSkips), "At these refusals, or these statuses of the command, end in silence with status 0"),
		Value("retry", &spec.Retries, Count(0, maxRetries), "Make up to N more attempts"),
		List("retry-on", &s.retryOn, statuses(true), "Retry only these exit statuses, or timeout"),
		Value("retry-delay", &s.retryDelay, spanRange("1s..30s"), "The first delay between attempts, which doubles up to the second (default 1s)"),
		Switch("keep-stdin", &spec.KeepStdin, "Read stdin to its end first, and give it to every attempt"),
		Value("jitter", &spec.Jitter, duration, "Sleep a random time up to DUR before asking"),
		Switch("output-on-failure", &spec.OutputOnFailure, "Hold the output, and show it only if the run fails"),
		Switch("log", &spec.Log, "Keep the last MiB of the output, for guard logs"),
	), s.AlertOptions(), group("Hooks",
		hook("on-success", &spec.OnSuccess, "Run after a success, before the slot is freed"),
		hook("on-failure", &spec.OnFailure, "Run after a failure, a timeout, a failed start or a store error"),
		hook("on-rejected", &spec.OnRejected, "Run after a refusal"),
		Value("hook-timeout", &spec.HookTimeout, duration, "Stop a hook after DUR (default 60s)"),
		Value("ping", &spec.Ping, secretURL("https://hc.example.com/ping/abc", ping.Check), "Report the start and the end to a Healthchecks URL, or to the one in file:PATH"),
		Switch("ping-output", &spec.PingOutput, "Send the monitor the end of the output too"),
	))
}

// AlertOptions are the hooks that acquire has too.
func (s *Settings) AlertOptions() []Option {
	return group("Hooks",
		hook("alert", &s.spec.Alert, "Run once when the key starts failing, and once when it recovers; GUARD_HEALTH says which"),
		Value("alert-after", &s.spec.AlertAfter, Count(1, maxCount), "Alert only at the Nth failure in a row (default 1)"),
	)
}

// RunOptions are those of run alone.
func (s *Settings) RunOptions() []Option {
	return group("When refused",
		Switch("defer", &s.Defer, "Schedule one run for the earliest allowed time, and exit 0"),
		Switch("replace", &s.submission.Replace, "With --defer, take the place of the key's pending jobs"),
		Switch("join", &s.spec.Join, "Take the stdout and the status of the run that refuses this call"),
		Switch("dry-run", &s.DryRun, "Judge and report; run nothing and change nothing"),
		s.ResultOption(),
	)
}

// ResultOption is for the commands that end as their call does.
func (s *Settings) ResultOption() Option {
	return group("When refused", Value("result", &s.Result, path("FILE", "/dev/fd/3"), "Write how the call ended there, as JSON"))[0]
}
