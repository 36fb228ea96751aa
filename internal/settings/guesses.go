package settings

import "strings"

// WayTo answers a flag that other tools have taught, with how guard does the same. It is empty for any other name.
func WayTo(guess string) string {
	switch strings.ReplaceAll(guess, "_", "-") {
	case "cache", "ttl", "memoize":
		return "to reuse a run's output for 10 minutes, write --join --cooldown 10m"
	case "debounce":
		return "to run once the calls have stopped for 2 seconds, write guard schedule --replace --in 2s"
	case "throttle", "min-interval":
		return "to run at most once a minute, write --limit 1/1m; add --defer to run the last call too"
	case "shared", "read-lock":
		return "for a shared lock, readers write --concurrency unlimited, and the writer leaves it out"
	case "exclusive", "nonblock", "no-wait", "no-overlap":
		return "by default a run has its key to itself, and a second call is refused at once"
	case "retries", "attempts", "max-retries", "tries":
		return "to try up to 3 more times, write --retry 3"
	case "backoff":
		return "to wait longer before each retry, write --retry-delay 1s..30s"
	case "every", "interval", "cron", "repeat", "daily":
		return "to repeat a command, have cron or a timer call guard; --once-per day then lets one run a day succeed"
	case "parallel", "jobs", "semaphore":
		return "to allow 4 runs at once, write --concurrency 4"
	case "delay", "background", "detach":
		return "to run a command later or in the background, write guard schedule --in 5m, or --in 0"
	case "name", "id":
		return "to name what the calls share, write --key backup"
	case "mail", "mailto", "email", "notify":
		return "to hear when a key fails and recovers, give --alert a command that sends the message"
	case "cwd", "chdir", "workdir":
		return "to run in another directory, write --dir PATH"
	}
	return ""
}
