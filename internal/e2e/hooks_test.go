package e2e

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// toldBy runs a call whose command or hooks write their environment to the file "told", and returns what guard added.
func (s *sandbox) toldBy(status int, args ...string) map[string]string {
	s.t.Helper()
	s.write("told", "")
	s.guard(args...).exits(status)
	told := map[string]string{}
	for _, line := range s.lines("told") {
		name, value, _ := strings.Cut(line, "=")
		if name, ok := strings.CutPrefix(name, "GUARD_"); ok && name != "STATE_DIR" && name != "RUNS" {
			told[name] = value
		}
	}
	return told
}

// wantTold compares all the variables. A value of "~N" stands for N seconds, give or take a slow machine.
func wantTold(t *testing.T, got, want map[string]string) {
	t.Helper()
	matches := func(got, want string) bool {
		about, isRough := strings.CutPrefix(want, "~")
		if !isRough {
			return got == want
		}
		wanted, _ := strconv.ParseFloat(about, 64)
		seconds, err := strconv.ParseFloat(got, 64)
		return err == nil && seconds >= 0 && max(seconds-wanted, wanted-seconds) < 2*patience.Seconds()
	}
	if !maps.EqualFunc(got, want, matches) {
		t.Errorf("told\n%q, want\n%q", got, want)
	}
}

// withTellingHooks is a call on key k in which each hook notes its own name and its environment.
func withTellingHooks(flags string, command ...string) []string {
	var hooks []string
	for _, name := range []string{"success", "failure", "rejected"} {
		hooks = append(hooks, "--on-"+name, `GUARD_HOOKS="$(sed -n s/^GUARD_HOOKS=//p told)`+name+`" env >>told`)
	}
	return slices.Insert(onKey(flags, command...), 1, hooks...)
}

func TestEachOutcomeFiresItsHookWithItsVariables(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("file", "")
	type variables = map[string]string
	for _, step := range []struct {
		flags   string
		command []string
		status  int
		want    variables
	}{
		{"", []string{"sh", "-c", "exit 3"}, 3, variables{"HOOKS": "failure", "OUTCOME": "failed", "FAILURES": "1", "COMMAND": "sh -c 'exit 3'"}},
		{"--timeout 10ms", []string{"sleep", "999"}, 124, variables{"HOOKS": "failure", "OUTCOME": "timeout", "FAILURES": "2"}},
		{"", []string{"no-such-program"}, 127, variables{"HOOKS": "failure", "OUTCOME": "error", "FAILURES": "3", "ATTEMPT": "0"}},
		{"--cooldown 1h -E 9", []string{"true"}, 9, variables{
			"HOOKS": "rejected", "OUTCOME": "rejected", "FAILURES": "3", "ATTEMPT": "0", "REASON": "cooldown", "RETRY_AFTER": "~3600",
		}},
		{"--limit 3/1h", []string{"true"}, 0, variables{"HOOKS": "success", "OUTCOME": "succeeded", "LIMIT": "3", "REMAINING": "0", "RESET": "~3600"}},
		{"--limit 3/1h", []string{"true"}, 75, variables{
			"HOOKS": "rejected", "OUTCOME": "rejected", "ATTEMPT": "0", "REASON": "limit", "RETRY_AFTER": "~3600",
			"LIMIT": "3", "REMAINING": "0", "RESET": "~3600",
		}},
		{"--state-dir file", []string{"true"}, 125, variables{"HOOKS": "failure", "OUTCOME": "error", "ATTEMPT": "0"}},
	} {
		want := variables{
			"KEY": "k", "ATTEMPT": "1", "FAILURES": "0", "DURATION": "~0",
			"EXIT_CODE": strconv.Itoa(step.status), "COMMAND": strings.Join(step.command, " "),
		}
		maps.Copy(want, step.want)
		wantTold(t, s.toldBy(step.status, withTellingHooks(step.flags, step.command...)...), want)
	}
}

func TestABusyRefusalPromisesNoTime(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("first", "--key", "k")
	told := s.toldBy(75, withTellingHooks("", "true")...)
	if _, promised := told["RETRY_AFTER"]; promised || told["REASON"] != "busy" {
		t.Errorf("told %q", told)
	}
}

func TestWaitingForRetryAfterIsEnough(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.ask("").exits(0)
	seconds, err := strconv.Atoi(s.toldBy(75, withTellingHooks("--cooldown 3600.9", "true")...)["RETRY_AFTER"])
	must(t, err)
	s.age("k", time.Duration(seconds)*time.Second)
	s.ask("--cooldown 3600.9").exits(0)
}

func TestDurationIsTheCommandsInSeconds(t *testing.T) {
	t.Parallel()
	told := newSandbox(t).toldBy(0, withTellingHooks("", "sleep", "0.2")...)
	if seconds, err := strconv.ParseFloat(told["DURATION"], 64); err != nil || seconds < 0.2 || seconds > patience.Seconds() {
		t.Errorf("told %q", told)
	}
}

func TestTheCommandIsToldOfTheTightestLimit(t *testing.T) {
	t.Parallel()
	s, call := newSandbox(t), onKey("--limit 4/1d --limit 2/1h", "sh", "-c", "env >told")
	for i, want := range [][3]string{{"2", "1", "3600"}, {"2", "0", "~3600"}, {"4", "1", "~79200"}, {"4", "0", "~79200"}} {
		if i == 2 {
			s.age("k", 2*time.Hour)
		}
		wantTold(t, s.toldBy(0, call...), map[string]string{"KEY": "k", "ATTEMPT": "1", "LIMIT": want[0], "REMAINING": want[1], "RESET": want[2]})
	}
}

func TestStaleVariablesAreNeitherObeyedNorPassedOn(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for name := range strings.FieldsSeq("KEY ATTEMPT JOB_ID LIMIT REMAINING RESET COMMAND OUTCOME EXIT_CODE DURATION FAILURES REASON RETRY_AFTER OUTPUT_FILE") {
		s = s.with("GUARD_" + name + "=stale")
	}
	told := s.toldBy(0, "run", "-c", "env >told")
	if len(told) != 2 || told["ATTEMPT"] != "1" || !strings.HasPrefix(told["KEY"], "sh-") {
		t.Errorf("the command was told %q", told)
	}
	if told = s.toldBy(0, withTellingHooks("", "true")...); told["HOOKS"] != "success" || strings.Contains(s.read("told"), "=stale") {
		t.Errorf("the hook was told %q", told)
	}
}

func TestValuesAreNeverPastedIntoAHook(t *testing.T) {
	t.Parallel()
	const key = `'"; touch pasted; $(touch pasted)`
	s := newSandbox(t)
	s.guard("run", "--key", key, "--on-success", `printf %s "$GUARD_KEY" >key; eval "$GUARD_COMMAND" >again`, "printf", "%s", key).exits(0)
	if s.exists("pasted") || s.read("key") != key || s.read("again") != key {
		t.Errorf("pasted: %t; the key came as %q and the argument as %q", s.exists("pasted"), s.read("key"), s.read("again"))
	}
}

func TestAHookHasNoInputAndWritesToStderr(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	r := s.sh(`echo input | { guard run --on-success 'cat; echo out; echo err >&2' echo ran; cat; }`).exits(0).prints("ran\ninput\n")
	if r.stderr != "out\nerr\n" {
		t.Errorf("got %s", r)
	}
}

func TestABadHookIsReportedAndChangesNoStatus(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "--on-failure", "exit 7", "sh", "-c", "exit 3").exits(3, "--on-failure", "7")
	s.guard("run", "--on-success", "no-such-hook", "true").exits(0, "--on-success", "no-such-hook")
	s.guard("run", "--on-success", "kill -9 $$", "true").exits(0, "--on-success")
	s.guard("run", "-k", "k", "--on-success", "trap '' TERM; sleep 999", "--hook-timeout", "50ms", "--kill-after", "50ms", "true").
		exits(0, "--on-success", "timed out", "--hook-timeout")
	s.guard("run", "-k", "k", "--cooldown", "1h", "--on-rejected", "sleep 999", "--hook-timeout", "50ms", "true").
		exits(75, "--on-rejected", "timed out")
	if last := s.status("k").Last; last.Outcome != "succeeded" {
		t.Errorf("the last run is %+v", last)
	}
}

func TestTheSlotIsHeldWhileAHookRuns(t *testing.T) {
	t.Parallel()
	for hook, command := range map[string]string{"--on-success": "true", "--on-failure": "false"} {
		t.Run(hook, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			run := s.start("run", "--key", "k", "--hook-timeout", "1d", hook, gated("hook"), command)
			s.untilExists("hook.in")
			s.ask("").exits(75, "busy")
			s.open("hook")
			run.wait().silently()
			s.ask("").exits(0)
		})
	}
}

func TestARejectedHookHoldsNoPlaceInLine(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	holder := s.hold("first", "--key", "k")
	refused := s.start("run", "--key", "k", "--wait", "50ms", "--on-rejected", gated("hook"), "true")
	s.untilExists("hook.in")
	s.open("first")
	holder.wait().exits(0)
	s.ask("").exits(0)
	s.open("hook")
	refused.wait().exits(75)
}

func TestAHookCanReadHeldOutput(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "--output-on-failure", "--on-success", `cp "$GUARD_OUTPUT_FILE" copy`, "echo", "held").exits(0).prints("").silently()
	if got := s.read("copy"); got != "held\n" {
		t.Errorf("the hook read %q", got)
	}
}

func TestAnInterruptThatEndsAHookEndsGuardToo(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	p := s.start("run", "--key", "k", "--on-success", gated("hook"), "true")
	s.untilExists("hook.in")
	p.signal(syscall.SIGTERM)
	p.wait().diesOf(syscall.SIGTERM)
	s.hasHistory("k", "succeeded 0")
	s.ask("").exits(0).silently()
}
