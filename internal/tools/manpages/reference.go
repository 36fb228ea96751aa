package main

var values = []entry{
	{"DUR", "A duration: 60 (seconds), 500ms, 90s, 5min, 1h30m, 1.5h, '2 days' or 1w. Months and years are refused, since their length varies."},
	{"N/DUR", "A quota: 10/60s, 10/min, 100/1d or '10 per hour'."},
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

var settings = []entry{
	{"GUARD_STATE_DIR", "The default for --state-dir."},
	{"GUARD_REDIS", "The default for --redis."},
	{"GUARD_REDIS_PASSWORD", "The password for Redis. Unlike one in the URL, it does not show in ps(1)."},
	{"GUARD_QUEUE_SECRET", "Signs the jobs on Redis. Whoever schedules or runs them needs the same secret."},
	{"TZ", "The zone of calendar periods, and of the times that guard reads and prints."},
}

var commandVariables = []entry{
	{"GUARD_KEY", "The key."},
	{"GUARD_ATTEMPT", "The number of this attempt, from 1."},
	{"GUARD_JOB_ID", "The id of a scheduled job."},
	{"GUARD_LIMIT, GUARD_REMAINING, GUARD_RESET", "For the tightest --limit: its size, the starts left after this one, and the seconds until it resets."},
}

var hookVariables = []entry{
	{"GUARD_COMMAND", "The command."},
	{"GUARD_OUTCOME", "One of succeeded, failed, timeout, rejected and error."},
	{"GUARD_EXIT_CODE, GUARD_DURATION", "The run's exit status, and the seconds that it took."},
	{"GUARD_FAILURES", "The key's failures in a row."},
	{"GUARD_REASON, GUARD_RETRY_AFTER", "Why the call was refused, and the whole seconds to wait."},
	{"GUARD_OUTPUT_FILE", "The file that holds the output, under --output-on-failure."},
}

var files = []entry{
	{"~/.local/state/guard", "The default state directory. XDG variables are not read: cron does not set them, " +
		"and cron and a terminal must find the same lock."},
}
