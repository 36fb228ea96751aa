package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	crontabVariable = regexp.MustCompile(`^\w+=`)
	crontabEntry    = regexp.MustCompile(`^(?:@\w+|(?:[-*/,\d]+ +){4}[-*/,\d]+) +(.+)`)
	unescapedSign   = regexp.MustCompile(`(^|[^\\])%.*`)
)

// cronTick starts a crontab's one entry as cron would: by /bin/sh, with a bare environment, and cut at an unescaped %.
// The sandbox's own programs take the place of /usr/local/bin.
func (s *sandbox) cronTick(crontab string) *process {
	s.t.Helper()
	cron := s.with("GUARD_STATE_DIR", "LANG", "PATH=/usr/bin:/bin", "SHELL=/bin/sh")
	var commands []string
	for line := range strings.Lines(strings.ReplaceAll(crontab, "/usr/local/bin", s.path("bin"))) {
		if crontabVariable.MatchString(line) {
			cron = cron.with(strings.TrimSpace(line))
		} else if entry := crontabEntry.FindStringSubmatch(line); entry != nil {
			commands = append(commands, strings.ReplaceAll(unescapedSign.ReplaceAllString(entry[1], "$1"), `\%`, "%"))
		} else {
			s.t.Fatalf("cron would not understand %q", line)
		}
	}
	if len(commands) != 1 {
		s.t.Fatalf("want one entry in %q", crontab)
	}
	return cron.launch(cron.command("/bin/sh", "-c", commands[0]))
}

// cronMail is what cron would mail after one tick.
func (s *sandbox) cronMail(crontab string) string {
	s.t.Helper()
	r := s.cronTick(crontab).wait()
	return r.stdout + r.stderr
}

func TestRecipeNightlyBackup(t *testing.T) {
	t.Parallel()
	s, blocks := recipe(t, "A nightly backup that mails only on failure", 1)
	for _, night := range []struct{ script, mail string }{
		{"echo copying; echo slow >&2", ""},
		{"echo copying; echo disk full >&2; exit 3", "copying\ndisk full\nguard: key \"backup\" failed with status 3\n"},
		{"exit 4", "guard: key \"backup\" failed with status 4\n"},
	} {
		s.standIn("backup.sh", night.script)
		if mail := s.cronMail(blocks[0]); mail != night.mail {
			t.Errorf("after %q the mail is %q, want %q", night.script, mail, night.mail)
		}
	}
	s.hold("a", "-k", "backup")
	if mail := s.cronMail(blocks[0]); !strings.Contains(mail, "busy, held by sh") || strings.Count(mail, "\n") != 1 {
		t.Errorf("during another backup the mail is %q", mail)
	}
	if calls := s.read("backup.sh.calls"); !regexp.MustCompile(`^(db-\d{4}-\d\d-\d\d\.tar\n){3}$`).MatchString(calls) {
		t.Errorf("the backup was called with %q", calls)
	}
}

func TestRecipeOnceADay(t *testing.T) {
	t.Parallel()
	s, blocks := recipe(t, "Once a day, even after downtime", 1)
	ticks := func(count int) {
		for range count {
			if mail := s.cronMail(blocks[0]); mail != "" {
				t.Errorf("got the mail %q", mail)
			}
		}
	}
	s.standIn("backup.sh", "exit 1")
	ticks(1)
	s.standIn("backup.sh", "")
	ticks(3)
	s.hasHistory("backup", "failed 1", "succeeded 0", "rejected period x2")
	s.age("backup", 4*oneDay)
	ticks(2)
	s.hasHistory("backup", "failed 1", "succeeded 0", "rejected period x2", "succeeded 0", "rejected period")
}

func TestRecipeResticWithItsPassword(t *testing.T) {
	t.Parallel()
	recipeOnBothStores(t, recipesPage, "restic with its password", 1, func(t *testing.T, s *sandbox, blocks []string) {
		s.write("conf.d/restic.toml", strings.NewReplacer(`"/`, `"`+s.dir+"/", "=/", "="+s.dir+"/").Replace(blocks[0]))
		s = s.configured("[defaults]\nlog = true\n")
		s.write("srv/app/data", "")
		s.standIn("restic", `[ "$RESTIC_PASSWORD" = 'hu$h #1' ] && echo "$RESTIC_REPOSITORY"`)
		s.guard("run", "restic").exits(125, "restic.env")
		s.write("etc/restic.env", "RESTIC_PASSWORD='hu$h #1'\n")
		s.guard("run", "restic").exits(0).prints(s.path("mnt/backup") + "\n")
		s.guard("run", "restic").exits(0).silently().prints("")
		s.hasLines("srv/app/restic.calls", "backup --quiet .")
		must(t, os.RemoveAll(s.path("etc")))
		must(t, os.Remove(s.path("bin/restic")))
		if shown := s.sh("guard config restic; guard status restic; guard history; guard logs restic"); strings.Contains(shown.stdout+shown.stderr+s.fingerprint(), "hu$h") {
			t.Error("the password was stored or shown")
		}
	})
}

func TestRecipeBackupThatSkipsOnBattery(t *testing.T) {
	t.Parallel()
	recipeOnBothStores(t, recipesPage, "A backup that skips on battery", 1, func(_ *testing.T, s *sandbox, blocks []string) {
		s.standIn("backup.sh", "")
		// on_ac_power exits 1 on battery, and 255 if it cannot tell, as on a desktop.
		for _, status := range []string{"1", "255", "0"} {
			s.standIn("on_ac_power", "exit "+status)
			s.sh(blocks[0]).exits(0).silently()
		}
		s.hasHistory("backup", "skipped 99", "succeeded 0", "rejected period")
	})
}
