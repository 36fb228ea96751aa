package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

const rulesPage = "docs/rules.md"

func TestRecipePartOfAScript(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"sh", "sh -e", "bash", "bash -e", "zsh", "zsh -e"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(shell)
			if _, err := exec.LookPath(words[0]); err != nil {
				t.Skip(words[0], "is not installed")
			}
			s, blocks := recipeOn(t, rulesPage, "A part of a script", 1)
			start := func(migrate, report string) *process {
				s.write("script", blocks[0])
				s.write("migrate.sh", "#!/bin/sh\n"+migrate)
				s.write("report.sh", "#!/bin/sh\n"+report)
				return s.launch(s.command(words[0], append(words[1:], "script")...))
			}
			start("exit 3", "").wait().exits(3).silently()
			start("true", "guard run --key deploy true").wait().exits(0).silently()
			start("true", "exit 4").wait().exits(4).silently()

			script := start(gated("migrate"), "touch reported")
			s.untilExists("migrate.in")
			script.signal(syscall.SIGTERM)
			s.guard("run", "--key", "deploy", "true").exits(75, "busy")
			s.open("migrate")
			script.wait().exits(1).silently()
			if s.exists("reported") {
				t.Error("the script went on after TERM")
			}

			// With no early release, set -e ends the section.
			blocks[0] = strings.Replace(blocks[0], "\nrelease ", "\nset -e ", 1)
			start("true", "exit 5").wait().exits(5).silently()
			s.hasHistory("deploy", "failed 3", "succeeded 0", "succeeded 0", "succeeded 0", "failed 1", "rejected busy", "failed 5")
		})
	}
}
