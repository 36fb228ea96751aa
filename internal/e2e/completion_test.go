package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// completions is what guard offers a shell for the last of these words, sorted and without descriptions.
func (s *sandbox) completions(words ...string) (offered []string) {
	s.t.Helper()
	lines := strings.Split(s.guard(append([]string{"__completeNoDesc"}, words...)...).exits(0).stdout, "\n")
	// The last line is a directive to the shell.
	offered = lines[:len(lines)-2]
	slices.Sort(offered)
	return offered
}

func (s *sandbox) completes(words []string, want ...string) {
	s.t.Helper()
	if got := s.completions(words...); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Errorf("%q completes to %q, want %q", words, got, want)
	}
}

func TestCompletionOfCommandsAndFlags(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.completes([]string{""}, append([]string{"help"}, publicCommands...)...)
	s.completes([]string{"help", "res"}, "reset", "resume")
	s.completes([]string{"res"}, "reset", "resume")
	s.completes([]string{"run", "--coo"}, "--cooldown")
	s.completes([]string{"run", "--once-per", ""}, "minute", "hour", "day", "week", "month")
	s.completes([]string{"completion", ""}, "bash", "zsh", "fish")
	// These flags would be the command's, not guard's.
	s.completes([]string{"run", "--", "ls", "--"})
	s.completes([]string{"run", "ls", "--"})
}

func TestCompletionOfKeys(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, key := range []string{"backup", "backup/db", "report", "back\nslash", "back\x1b[2J"} {
		s.guard("run", "--key", key, "--", "true").exits(0)
	}
	for _, command := range []string{"status", "history", "check", "pause", "resume", "reset"} {
		s.completes([]string{command, "ba"}, "backup", "backup/db")
	}
	s.completes([]string{"status", ""}, "backup", "backup/db", "report")
	s.completes([]string{"status", "backup", ""})
	s.completes([]string{"run", "--key", "r"}, "report")
	s.completes([]string{"schedule", "-k", "r"}, "report")

	s.guard("run", "--state-dir", "elsewhere", "--key", "apart", "--", "true").exits(0)
	s.completes([]string{"status", "--state-dir", "elsewhere", ""}, "apart")
}

func TestCompletionOfJobs(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	later := func(key string) string { return s.schedule("--no-worker", "--in", "1h", "--key", key, "--", "true") }
	first, second, ended := later("first"), later("second"), later("ended")
	s.guard("cancel", ended).exits(0)

	s.completes([]string{"logs", ""}, first, second, ended)
	s.completes([]string{"logs", first}, first)
	s.completes([]string{"wait", ""}, first, second)
	s.completes([]string{"cancel", first, ""}, second)
	s.guard("__complete", "cancel", first).exits(0).prints(first + "\tpending, first\n:4\n")
}

func TestCompletionWritesNothingAndOutlivesABadStore(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("file", "")
	for _, command := range []string{"status", "logs"} {
		s.completes([]string{command, ""})
		s.with("GUARD_STATE_DIR=" + s.path("file")).completes([]string{command, ""})
	}
	if s.exists("state") {
		t.Error("completion made a state directory")
	}
}

func TestCompletionNamesTheShellsItKnows(t *testing.T) {
	t.Parallel()
	newSandbox(t).guard("completion", "tcsh").exits(125, `"tcsh"`, "bash, zsh, fish").prints("")
}

func TestTabInBash(t *testing.T) {
	slow(t)
	t.Parallel()
	const library = "/usr/share/bash-completion/bash_completion"
	if _, err := os.Stat(library); err != nil {
		t.Skip("bash-completion is not installed")
	}
	s := newSandbox(t)
	for _, key := range []string{"backup", "two words", "sms:+15550100", "x$(touch expanded)"} {
		s.guard("run", "--key", key, "--", "true").exits(0)
	}
	job := s.schedule("--no-worker", "--in", "1h", "--key", "backup", "--", "true")
	s.write("nightly.sh", "")

	// Ctrl-T shows the words that guard would be given, and clears the line.
	s.write("bashrc", "source "+library+`
source <(guard completion bash)
show() { eval "set -- $READLINE_LINE"; READLINE_LINE=; local IFS='|'; echo "words=$*=end"; }
bind -x '"\C-t": show'
PS1='`+shellPrompt+`'
`)
	tm := s.with("HISTFILE=/dev/null", "INPUTRC=/dev/null").onTerminal("bash", "--noprofile", "--rcfile", "bashrc", "-i")
	for typed, want := range map[string]string{
		"guard sch":           "guard|schedule",
		"guard run --coo":     "guard|run|--cooldown",
		"guard run -k ba":     "guard|run|-k|backup",
		"guard run --key=ba":  "guard|run|--key=backup",
		"guard run -- ./nigh": "guard|run|--|./nightly.sh",
		"guard status ba":     "guard|status|backup",
		"guard status tw":     "guard|status|two words",
		"guard status sms:":   "guard|status|sms:+15550100",
		"guard status x":      "guard|status|x$(touch expanded)",
		"guard cancel ":       "guard|cancel|" + job,
	} {
		tm.expect(shellPrompt)
		tm.types(typed + "\t\x14")
		tm.expect("words=")
		if got := tm.expect("=end"); got != want {
			t.Errorf("Tab after %q gives %q, want %q", typed, got, want)
		}
	}
	if s.exists("expanded") {
		t.Error("the shell ran a command that was part of a key")
	}
}
