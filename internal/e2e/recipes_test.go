package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const recipesPage = "docs/recipes.md"

// recipe returns the blocks under a heading, and a machine with guard in bin and its state in the default place.
func recipe(t *testing.T, heading string, count int) (s *sandbox, blocks []string) {
	t.Helper()
	return recipeOn(t, recipesPage, heading, count)
}

func recipeOn(t *testing.T, page, heading string, count int) (s *sandbox, blocks []string) {
	t.Helper()
	for _, block := range readManualPage(t, page).blocks {
		if block.heading == heading {
			blocks = append(blocks, block.text)
		}
	}
	if len(blocks) != count {
		t.Fatalf("%q has %d blocks, and its test knows of %d", heading, len(blocks), count)
	}
	s = newSandbox(t)
	s.stateDir = s.path(".local/state/guard")
	// In place, so that the sandbox's clean-up finds the jobs.
	s.env = s.atMidday().with("GUARD_STATE_DIR", "PATH="+s.path("bin")+":/usr/bin:/bin").env
	must(t, os.Mkdir(s.path("bin"), 0o755))
	must(t, os.Symlink(guardPath(), s.path("bin/guard")))
	return s, blocks
}

// standIn installs a program that adds its arguments to NAME.calls, and then runs the script.
func (s *sandbox) standIn(name, script string) {
	s.write("bin/"+name, "#!/bin/sh\necho \"$*\" >>"+name+".calls\n"+script+"\n")
}

func TestEveryRecipeHasATest(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("recipes_*test.go")
	must(t, err)
	var tests string
	for _, path := range paths {
		source, err := os.ReadFile(path)
		must(t, err)
		tests += string(source)
	}
	for _, page := range []string{recipesPage, jobsPage, movingPage, monitoringPage, quotasPage, programsPage} {
		for _, block := range readManualPage(t, page).blocks {
			if !strings.Contains(tests, fmt.Sprintf(", %q, ", block.heading)) {
				t.Errorf("%s:%d is run by no test", page, block.line)
			}
		}
	}
}

func TestRecipeRedirectionsAndPipes(t *testing.T) {
	t.Parallel()
	s, blocks := recipe(t, "Redirections and pipes", 2)
	s.write("dumps/db.sql", "old\n")
	s.standIn("pg_dump", "echo rows")
	s.sh(blocks[0]).exits(0)
	s.sh(blocks[0]).exits(75, "cooldown")
	s.hasLines("dumps/db.sql", "rows")
	s.standIn("pg_dump", "exit 3")
	s.sh(blocks[1]).exits(3)
}

func TestRecipeScriptThatGuardsItself(t *testing.T) {
	t.Parallel()
	for form := range 2 {
		s, blocks := recipe(t, "A script that guards itself", 2)
		s.standIn("sync.sh", `echo "$#"; `+gated("a")+"; exit 3")
		s.write("script", blocks[form])
		first := s.launch(s.command(s.path("script"), "a b", "--key"))
		s.untilExists("a.in")
		s.sh("./script again").exits(75, `key "sync"`, "busy")
		s.open("a")
		first.wait().exits(3).silently().prints("2\n")
		s.hasLines("sync.sh.calls", "a b --key")
	}
}
