package e2e

import (
	"regexp"
	"strings"
	"testing"
)

func TestRecipeTheFirstPagesCrontab(t *testing.T) {
	t.Parallel()
	const page = "docs/start.md"
	_, described := recipeOn(t, page, "1. Describe the jobs", 1)
	s, blocks := recipeOn(t, page, "3. Hand it to cron", 2)
	s = s.configured(regexp.MustCompile(`(?m)^alert = .*\n`).ReplaceAllLiteralString(described[0], blocks[0]))
	s.standIn("mail", "cat >>bodies")
	s.sh("mkdir Downloads").exits(0)
	lines := strings.SplitAfter(blocks[1], "\n")
	variables, backup, leftovers, check := lines[0]+lines[1], lines[2], lines[3], lines[4]
	tick := func(entries ...string) (mailed string) {
		for _, entry := range entries {
			mailed += s.cronMail(variables + entry)
		}
		return mailed
	}

	if mailed := tick(backup, backup, leftovers, check); !strings.HasPrefix(mailed, `failing: key "backup"`) || strings.Count(mailed, "\n") != 1 {
		t.Errorf("after two failures, cron mailed %q", mailed)
	}
	if body := s.read("bodies"); !strings.Contains(body, "tar: notes") {
		t.Errorf("the alert does not show the cause:\n%s", body)
	}
	s.sh("mkdir notes").exits(0)
	if mailed := tick(backup, backup, leftovers, check); mailed != "" {
		t.Errorf("after the recovery, cron mailed %q", mailed)
	}
	s.hasLines("mail.calls", "-s backup is failing ops@example.com", "-s backup is ok ops@example.com")
}
