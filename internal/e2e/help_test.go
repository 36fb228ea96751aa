package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// publicCommands are in the order in which the shell offers them.
var publicCommands = []string{
	"acquire", "cancel", "check", "completion", "config", "history", "jobs", "logs", "metrics", "pause",
	"prune", "release", "reschedule", "reset", "resume", "run", "schedule", "status", "wait", "worker",
}

var helpFlagLine = regexp.MustCompile(`^  (?:-\w, |    )(--[a-z-]+)`)

// helpHeadings maps each flag in a help text to the heading that it is under.
func helpHeadings(help string) map[string]string {
	headings, heading := map[string]string{}, ""
	for line := range strings.SplitSeq(help, "\n") {
		if match := helpFlagLine.FindStringSubmatch(line); match != nil {
			headings[match[1]] = heading
		} else if title, ok := strings.CutSuffix(line, ":"); ok && !strings.HasPrefix(line, " ") {
			heading = title
		}
	}
	return headings
}

func TestHelpListsThePublicCommands(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	help := s.guard("--help").exits(0).silently().stdout
	var listed []string
	for _, match := range regexp.MustCompile(`(?m)^  ([a-z_-]+)  +[A-Z]`).FindAllStringSubmatch(help, -1) {
		if !strings.HasPrefix(match[1], "-") {
			listed = append(listed, match[1])
		}
	}
	if slices.Sort(listed); !slices.Equal(listed, publicCommands) {
		t.Errorf("help lists %q, want %q", listed, publicCommands)
	}
	if offered := s.completions(""); !slices.Equal(offered, slices.Sorted(slices.Values(append([]string{"help"}, publicCommands...)))) {
		t.Errorf("the shell is offered %q", offered)
	}
}

func TestHelpOpensWithExamplesAndGroupsEveryFlag(t *testing.T) {
	t.Parallel()
	for _, command := range publicCommands {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			help := s.guard("help", command).exits(0).silently().stdout

			paragraphs := strings.Split(help, "\n\n")
			if len(paragraphs) < 3 || !strings.HasPrefix(paragraphs[1], "Examples:\n") || !strings.Contains(paragraphs[1], "guard "+command) {
				t.Errorf("no example of the command follows the summary:\n%s", help)
			}
			headings := helpHeadings(help)
			for _, flag := range s.completions(command, "--") {
				if heading := headings[flag]; heading == "" || heading == "Other" && flag != "--help" {
					t.Errorf("%s is under the heading %q", flag, heading)
				}
			}
			for line := range strings.SplitSeq(help, "\n") {
				if len(line) > 100 {
					t.Errorf("a line is wider than 100 columns: %s", line)
				}
			}
			if s.exists("state") {
				t.Error("asking for help made a state directory")
			}
		})
	}
}

func TestShortHelpFitsOneScreen(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, command := range append([]string{""}, publicCommands...) {
		help := s.guard(strings.Fields(command + " --help")...).exits(0).silently().stdout
		lines := strings.Split(strings.TrimSuffix(help, "\n"), "\n")
		if len(lines) > 45 || slices.ContainsFunc(lines, func(line string) bool { return len(line) > 100 }) {
			t.Errorf("guard %s --help is over 45 lines or 100 columns:\n%s", command, help)
		}
		if !strings.Contains(help, "\nExamples:\n") || !strings.Contains(lines[len(lines)-1], "guard help "+command) {
			t.Errorf("guard %s --help lacks examples, or does not end with the way to all flags:\n%s", command, help)
		}
	}
}

// completions is what guard offers a shell for the last of these words, sorted and without descriptions.
func (s *sandbox) completions(words ...string) (offered []string) {
	s.t.Helper()
	lines := strings.Split(s.guard(append([]string{"__completeNoDesc"}, words...)...).exits(0).stdout, "\n")
	// The last line is a directive to the shell.
	offered = lines[:len(lines)-2]
	slices.Sort(offered)
	return offered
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
		"guard sch":               "guard|schedule",
		"guard run --coo":         "guard|run|--cooldown",
		"guard run -k ba":         "guard|run|-k|backup",
		"guard run --key=ba":      "guard|run|--key=backup",
		"guard run -- ./nigh":     "guard|run|--|./nightly.sh",
		"guard status ba":         "guard|status|backup",
		"guard status tw":         "guard|status|two words",
		"guard status sms:":       "guard|status|sms:+15550100",
		"guard status x":          "guard|status|x$(touch expanded)",
		"guard cancel " + job[:5]: "guard|cancel|" + job,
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
