package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// publicCommands are in the order in which the shell offers them.
var publicCommands = []string{
	"cancel", "check", "completion", "history", "jobs", "logs", "metrics", "pause",
	"prune", "reset", "resume", "run", "schedule", "status", "wait", "worker",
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
	help := newSandbox(t).guard("--help").exits(0).silently().stdout
	var listed []string
	for _, match := range regexp.MustCompile(`(?m)^  ([a-z_-]+)  +[A-Z]`).FindAllStringSubmatch(help, -1) {
		if !strings.HasPrefix(match[1], "-") {
			listed = append(listed, match[1])
		}
	}
	if slices.Sort(listed); !slices.Equal(listed, publicCommands) {
		t.Errorf("help lists %q, want %q", listed, publicCommands)
	}
}

func TestHelpOpensWithExamplesAndGroupsEveryFlag(t *testing.T) {
	t.Parallel()
	for _, command := range publicCommands {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			help := s.guard(command, "--help").exits(0).silently().stdout
			s.guard("help", command).exits(0).prints(help)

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

func TestHelpGroupsFlagsByWhatTheyAreFor(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, command := range []string{"run", "schedule"} {
		headings := helpHeadings(s.guard(command, "--help").exits(0).stdout)
		for flag, want := range map[string]string{
			"--cooldown": "Rules", "--wait": "When refused", "--timeout": "Execution", "--on-failure": "Hooks", "--redis": "Store",
		} {
			if headings[flag] != want {
				t.Errorf("%s's %s is under %q, want %q", command, flag, headings[flag], want)
			}
		}
	}
}

func TestVersionIsOneLineWithTheRelease(t *testing.T) {
	t.Parallel()
	r := newSandbox(t).guard("--version").exits(0).silently()
	if !regexp.MustCompile(`^guard version \d+\.\d+\.\d+( \([0-9a-f]{7,}(-dirty)?\))?\n$`).MatchString(r.stdout) {
		t.Errorf("want a release, and perhaps a commit, from %s", r)
	}
}
