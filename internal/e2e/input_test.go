package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestEverySpellingOfADurationOrAQuota(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	windows := map[string]float64{
		"10/60": 60, "10/500ms": 0.5, "10/90s": 90, "10/5min": 300, "10/1h30m": 5400, "10/1h 30m": 5400, "10/1.5h": 5400,
		"10/2 days": 172800, "10/1w": 604800, "10/m": 60, "10/min": 60, "10/minute": 60, "10/1d": 86400,
		"10 per hour": 3600, " 10 PER Hour ": 3600, "10 / 90S": 90,
	}
	call := []string{"run", "--key", "k"}
	var want []float64
	for spelling, seconds := range windows {
		call, want = append(call, "--limit", spelling), append(want, seconds)
	}
	s.guard(append(call, "true")...).exits(0).silently()
	limits := s.status("k").Limits
	for i, seconds := range want {
		if limits[i].Limit != 10 || limits[i].WindowSeconds != seconds {
			t.Errorf("%q was read as %+v", call[4+2*i], limits[i])
		}
	}
	for spelling, meaning := range map[string]string{
		"3600": "1h", "3600000ms": "1h", "5400s": "1h30m", "65min": "1h5m", "1h30m": "1h30m", "1h 30m": "1h30m",
		"1.5h": "1h30m", "2 days": "2d", "1w": "7d", " 2 HOURS ": "2h",
	} {
		s.guard("run", "--key", "k", "--cooldown", spelling, "true").exits(75, "cooldown of "+meaning+";")
	}
}

func TestWordsIgnoreCaseAndSurroundingSpaces(t *testing.T) {
	t.Parallel()
	newSandbox(t).guard("run", "--concurrency", " Unlimited", "--wait", "FOREVER ", "--once-per", " Day ", "--rate", "1 Per MIN",
		"--burst", " 2 ", "--on-store-error", "Fail", "--limit", "100000/1d", "echo", "ran").exits(0).prints("ran\n").silently()
}

func TestFlagsEndAtTheCommand(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "-k", "k", "printf", "%s ", "-q", "--key", "--help", "--", "-c").exits(0).prints("-q --key --help -- -c ")
	s.guard("--state-dir", "elsewhere", "run", "--key=k", "--", "printf", "%s ", "--").exits(0).prints("-- ")
	if !s.exists("elsewhere/keys") {
		t.Error("a flag before the subcommand was ignored")
	}
}

func TestABadValueNamesTheFlagTheValueTheCauseAndAnExample(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, c := range [][3]string{
		{"--cooldown", "-5s", "negative"},
		{"--cooldown", "1M", "months"},
		{"--cooldown", "2 months", "ambiguous"},
		{"--cooldown", "1y", "ambiguous"},
		{"--cooldown", "1,5h", "comma"},
		{"--cooldown", "600w", "10 years"},
		{"--cooldown", "99999999999999999999", "10 years"},
		{"--cooldown", "", "empty"},
		{"--failure-cooldown", "soon", "number"},
		{"--wait", "never", "forever"},
		{"--hook-timeout", "5 parsecs", "unit"},
		{"--forget-after", "\x1b[2J", "number"},
		{"--limit", "0/1m", "zero"},
		{"--limit", "10/0s", "zero"},
		{"--limit", "10", "period"},
		{"--limit", "10/M", "months"},
		{"--limit", "100001/1d", "--rate"},
		{"--rate", "-1/s", "negative"},
		{"--rate", "0.5/s", "whole"},
		{"--burst", "0", "whole number"},
		{"--concurrency", "0", "unlimited"},
		{"--concurrency", "-1", "whole number"},
		{"--once-per", "year", "month"},
		{"--reject-exit", "256", "255"},
		{"--key", "", "empty"},
		{"--key", " ", "empty"},
		{"--key", "\xff", "UTF-8"},
		{"--key", "--", "missing"},
		{"--key", "--cooldown=1h", "missing"},
		{"--key", "-q", "missing"},
		{"--state-dir", "", "empty"},
		{"--on-store-error", "ignore", "local"},
	} {
		flag, value, cause := c[0], c[1], c[2]
		s.changesNothing(func() {
			s.guard("run", "--on-failure", "touch hooked", flag, value, "touch", "ran").
				exits(125, fmt.Sprintf("%s %q", flag, value), cause, "example: "+flag+" ").prints("").inOneLine()
		})
	}
}

func TestBadUsageRunsNothingAndWritesNothing(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for script, phrase := range map[string]string{
		"guard run --key k":                            "no command",
		"guard run --key k --":                         "no command",
		"guard run --cooldown":                         "example: --cooldown",
		"guard run --cooldwon 1h touch ran":            "--cooldwon",
		"guard run -n touch ran":                       "-n",
		"guard run -c ''":                              "empty",
		"guard run -c touch ran":                       "quote",
		"guard run --burst 3 touch ran":                "--rate",
		"guard run --rate 1/1w --burst 9999 touch ran": "10 years",
		"TZ=Mars/Base guard run --once-per day true":   "Mars/Base",
		"guard touch ran":                              "guard run",

		"guard run --key " + strings.Repeat("x", 1025) + " touch ran": "1024",
	} {
		s.changesNothing(func() { s.sh(script).exits(125, phrase).prints("").inOneLine() })
	}
}

func TestAnUnquotedValueIsNotTakenForTheCommand(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for typed, hint := range map[string]string{
		"schedule --at 3:30 PM":        "--at '3:30 PM'",
		"schedule --at=15:00 tomorrow": "--at '15:00 tomorrow'",
		"schedule --at now + 2 hours":  "--at 'now + 2 hours'",
		"schedule --in 2 hours":        "--in '2 hours'",
		"run -w 1h 30m":                "--wait '1h 30m'",
		"run --limit 5/2 days":         "--limit '5/2 days'",
	} {
		s.sh("guard "+typed+" -- true").exits(125, hint)
	}
	if s.exists("state") {
		t.Error("something was stored")
	}
	s.write("bin/hours", "#!/bin/sh\necho ran")
	s.with("PATH=./bin").guard("run", "--cooldown", "2", "hours").exits(0).prints("ran\n")
}

func TestAStrayURLKeepsItsPasswordOutOfTheComplaint(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	typed := []string{"run --key --redis=redis://me:hunter2 true"}
	for _, command := range []string{"", "worker", "jobs", "status", "history", "logs", "wait"} {
		typed = append(typed, command+" redis://me:hunter2@db1")
	}
	for _, words := range typed {
		if r := s.sh("guard " + words); !strings.Contains(r.stderr, "redis://...") || strings.Contains(r.stderr, "hunter2") {
			t.Errorf("want the URL cut short in %s", r)
		}
	}
}

func TestLikelySlipsAreNamed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh("guard run -key a true").exits(125, "-key needs two dashes")
	s.sh("guard run --quiet=no true").exits(125, "--quiet takes no value")
	s.sh("guard run --rate 1/s --rate 9/m true").exits(125, "--rate may be given once")
	s.sh("guard run 'echo hi'").exits(127, "use -c")
	s.sh("guard run --key=-v -- echo -v").exits(0).prints("-v\n")
}
