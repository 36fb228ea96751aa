package main

var values = []entry{
	{"DUR", "A duration: 60 (seconds), 500ms, 90s, 5min, 1h30m, 1.5h, '2 days', 1w or PT5M. Months and years are refused, since their length varies."},
	{"DUR..DUR", "A delay that doubles from the first duration up to the second: 1s..30s."},
	{"N/DUR", "A quota: 10/60s, 10/min, 100/1d, 10r/s or '10 per hour'. --rate also takes a fraction: 0.5/s."},
	{"CODES", "Exit statuses: 24, 1,3 or 1-3."},
	{"TIME", "15:00, 3pm, noon, 'tomorrow 15:00', 'fri 9:00', 'now + 2 hours', '2031-01-02 15:00', RFC 3339 or @1925000000. " +
		"It is local unless a zone is given, and a clock time already past means the next one."},
	{"KEY", "Any UTF-8 of up to 1,024 bytes. Case matters."},
}

var runStatuses = []entry{
	{"75", "The rules refused the call. --reject-exit changes this number."},
	{"124", "The command timed out."},
	{"125", "Guard itself failed: bad usage, an unusable store or a lost lease."},
	{"126", "The command is not executable."},
	{"127", "The command was not found."},
}

var queryStatus = entry{"1", "A query's answer is no: a check failed, or there is no such key or job."}

var variables = []entry{
	{"GUARD_CONFIG", "The default for --config. If it is set but empty, no settings file is read."},
	{"GUARD_STATE_DIR", "The default for --state-dir."},
	{"GUARD_REDIS", "The default for --redis."},
	{"GUARD_REDIS_PASSWORD", "The password for Redis. Unlike one in the URL, it does not show in ps(1)."},
	{"GUARD_QUEUE_SECRET", "Signs the jobs on Redis. Whoever schedules or runs them needs the same secret."},
	{"TZ", "The zone of calendar periods, and of the times that guard reads and prints: a name, a file or a POSIX rule."},
	{"TZDIR", "The directory in which the name of a zone is looked up first."},
}

var commandVariables = []entry{
	{"GUARD_KEY", "The key."},
	{"GUARD_ATTEMPT", "The number of this attempt, from 1."},
	{"GUARD_RUN_ID", "The id of this run."},
	{"GUARD_SLOT", "The numbers of this run's slots, from 0, with commas between."},
	{"GUARD_FENCE", "A number that is greater for each later run of the key."},
	{"GUARD_JOB_ID", "The id of a scheduled job."},
	{"GUARD_LIMIT, GUARD_REMAINING, GUARD_RESET", "For the tightest --limit: its size, the starts left after this one, and the seconds until it resets."},
}

var hookVariables = []entry{
	{"GUARD_COMMAND", "The command."},
	{"GUARD_OUTCOME", "One of succeeded, failed, timeout, rejected and error."},
	{"GUARD_EXIT_CODE, GUARD_DURATION", "The run's exit status, and the seconds that it took."},
	{"GUARD_FAILURES, GUARD_PREVIOUS_FAILURES", "The key's failures in a row, with this run and before it."},
	{"GUARD_REASON, GUARD_RETRY_AFTER", "Why the call was refused, and the whole seconds to wait."},
	{"GUARD_OUTPUT_FILE", "The file that holds the output, under --output-on-failure."},
}

var files = []entry{
	{"/etc/guard/config.toml, ~/.config/guard/config.toml", "The settings; see guard.toml(5)."},
	{"~/.local/state/guard", "The default state directory. XDG variables are not read: cron does not set them, " +
		"and cron and a terminal must find the same lock."},
}
