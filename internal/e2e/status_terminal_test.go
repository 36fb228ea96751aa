package e2e

import (
	"io"
	"strings"
	"testing"
)

// drawnBy is what guard writes when its stdout is a terminal.
func (s *sandbox) drawnBy(args ...string) result {
	s.t.Helper()
	screen, line := s.openPty()
	defer screen.Close()
	cmd := s.command("guard", args...)
	cmd.Stdout = line
	p := s.launch(cmd)
	must(s.t, line.Close())
	// Linux ends a terminal's output with EIO.
	drawn, _ := io.ReadAll(screen)
	r := p.wait()
	r.stdout = strings.ReplaceAll(string(drawn), "\r\n", "\n")
	return r
}

func TestStatusDrawsOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("TERM=xterm")
	s.sh(`G="guard run -q -k k --limit 4/1h --limit 100/1d"; $G true; $G false; $G --cooldown 1h true; $G true`).exits(0)
	const green, red, yellow, reset = `\x1b\[32m`, `\x1b\[31m`, `\x1b\[33m`, `\x1b\[0m`

	s.drawnBy("status", "k").exits(0).showsLines(
		".*"+green+"would run now"+reset,
		"limit "+green+"█{5}"+reset+"░{15} 1 of 4 left .*",
		"recent "+green+"✓"+reset+red+"✗"+reset+yellow+"·"+reset+green+"✓"+reset)
	s.drawnBy("status").showsLines("k " + green + "allowed" + reset + " now .*")
	s.drawnBy("history", "k").showsLines(".* " + red + "failed" + reset + " 1 .*")

	for _, variable := range []string{"NO_COLOR=1", "TERM=dumb"} {
		s.with(variable).drawnBy("status", "k").showsLines("k would run now", "limit █{5}░{15} 1 of 4 left .*", "recent ✓✗·✓")
		s.with(variable).drawnBy("status").showsLines("k allowed now .*")
	}
	// Only a full quota has a full bar, and only a spent one has an empty bar.
	s.with("NO_COLOR=1").drawnBy("status", "k").showsLines("limit █{19}░ 97 of 100 left .*")
	for _, r := range []result{s.guard("status", "k"), s.guard("status"), s.drawnBy("status", "k", "--json")} {
		if strings.ContainsAny(r.stdout, "\x1b█░✓") {
			t.Errorf("want plain text from %s", r)
		}
	}
}

func TestStatusColumnsLineUp(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	widths := map[string]int{"KEY": 3, "backup": 6, "夜間バックアップ": 16, "백업": 4, "cafe\u0301": 4, "🚀go": 4}
	for key := range widths {
		if key != "KEY" {
			s.guard("run", "-k", key, "true").exits(0)
		}
	}
	lines := strings.Split(strings.TrimSpace(s.guard("status").exits(0).stdout), "\n")
	if len(lines) != len(widths) {
		t.Fatalf("got %q", lines)
	}
	for _, line := range lines {
		key := strings.Fields(line)[0]
		rest := strings.TrimPrefix(line, key)
		if column := widths[key] + len(rest) - len(strings.TrimLeft(rest, " ")); column != 18 {
			t.Errorf("the second column starts at %d, want 18, in %q", column, line)
		}
	}
}

func TestKeysCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("NO_COLOR=1")
	const key, unsafe = "a\x1b[2J\rb\nc\u009bd\u202ee\x7ff", "\x1b\r\u009b\u202e\x7f"
	s.guard("run", "-k", key, "true").exits(0)
	s.guard("status").showsLines(`a\\x1b\[2J\\rb\\nc\\u009bd\\u202ee\\x7ff allowed .*`)
	for _, args := range [][]string{
		{"status"}, {"status", key}, {"status", "--json"}, {"status", key, "--json"}, {"metrics"},
		{"check", key, "--success-within", "1h"}, {"pause", key}, {"resume", key}, {"reset", key},
	} {
		if r := s.drawnBy(args...).exits(0); strings.ContainsAny(r.stdout+r.stderr, unsafe) || !strings.Contains(r.stdout, "[2J") {
			t.Errorf("want the key, escaped, from %s", r)
		}
	}
	if got := s.status(key).Key; got != key {
		t.Errorf("JSON gives the key as %q", got)
	}
}
