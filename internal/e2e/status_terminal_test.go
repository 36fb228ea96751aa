package e2e

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/rivo/uniseg"
)

// drawnBy is what guard writes when its stdout is a terminal.
func (s *sandbox) drawnBy(args ...string) result {
	s.t.Helper()
	return s.drawnAt(120, args...)
}

func (s *sandbox) drawnAt(columns uint16, args ...string) result {
	s.t.Helper()
	screen, line := s.openPty()
	defer screen.Close()
	must(s.t, pty.Setsize(line, &pty.Winsize{Rows: 24, Cols: columns}))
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
		green+"ok: it last succeeded .*"+reset,
		"durations "+green+"[▁-█]"+reset+red+"[▁-█]"+reset+green+"[▁-█]"+reset+` typical \S+, longest \S+`,
		"limit "+green+"█{5}"+reset+"░{15} 1 of 4 left .*",
		"recent "+green+"✓"+reset+red+"✗"+reset+yellow+"·"+reset+green+"✓"+reset)
	s.drawnBy("status").showsLines(green + "ok" + reset + " k succeeded .* now .*")
	s.drawnBy("history", "k").showsLines(".* " + red + "failed" + reset + " 1 .*")

	for _, variable := range []string{"NO_COLOR=1", "TERM=dumb"} {
		s.with(variable).drawnBy("status", "k").showsLines("k would run now", "limit █{5}░{15} 1 of 4 left .*", "recent ✓✗·✓")
		s.with(variable).drawnBy("status").showsLines("ok k succeeded .* now .*")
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
		line = line[len("HEALTH  "):]
		key := strings.Fields(line)[0]
		rest := strings.TrimPrefix(line, key)
		if column := widths[key] + len(rest) - len(strings.TrimLeft(rest, " ")); column != 18 {
			t.Errorf("the column after the key starts at %d, want 18, in %q", column, line)
		}
	}
}

func TestKeysCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("NO_COLOR=1")
	const key, unsafe = "a\x1b[2J\rb\nc\u009bd\u202ee\x7ff", "\x1b\r\u009b\u202e\x7f"
	s.guard("run", "-k", key, "true").exits(0)
	s.guard("status").showsLines(`ok a\\x1b\[2J\\rb\\nc\\u009bd\\u202ee\\x7ff succeeded .*`)
	for _, args := range [][]string{
		{"status"}, {"status", key}, {"status", "--json"}, {"status", key, "--json"}, {"metrics"}, {"history", "--json"}, {"check", key},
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

func TestStatusAndHistoryFitTheTerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("NO_COLOR=1")
	keys := []string{"short", "start" + strings.Repeat("k", 1000) + "-a", "start" + strings.Repeat("k", 1000) + "-b", strings.Repeat("夜", 60)}
	for _, key := range keys {
		for range 2 {
			s.guard("run", "-k", key, "--log", "--limit", "2/1d", "--expect-every", "1ms", "-c", "printf '%0300d'; exit 3 # "+strings.Repeat("x", 100)).exits(3)
		}
		s.guard("run", "-k", key, "--limit", "2/1d", "true").exits(75)
	}
	s.guard("pause", "short", "--reason", strings.Repeat("because ", 20)).exits(0)
	for _, columns := range []uint16{80, 120} {
		for _, args := range [][]string{{"status"}, {"history"}, {"history", "short"}, {"status", keys[0]}, {"status", keys[1]}, {"status", keys[3]}} {
			for line := range strings.Lines(s.drawnAt(columns, args...).exits(0).stdout) {
				if width := uniseg.StringWidth(line); width > int(columns) {
					t.Errorf("guard %.20s takes %d of %d columns: %s", args, width, columns, line)
				}
			}
		}
		s.drawnAt(columns, "status").showsLines("overdue startk+…k+-a failed .*", "overdue startk+…k+-b failed .*")
	}
	// A pipe gets whole keys, for grep.
	s.guard("status").showsLines("overdue " + keys[1] + " failed .*")
}

func TestANarrowHistoryDropsTheIDBeforeTheDetail(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("NO_COLOR=1")
	s.guard("run", "-k", "backup", "true").exits(0)
	s.drawnAt(80, "history").showsLines("WHEN KEY OUTCOME EXIT TOOK ID DETAIL")
	s.guard("run", "-k", "backup", "--log", "echo", "a remark of some length").exits(0)
	s.drawnAt(80, "history").showsLines("WHEN KEY OUTCOME EXIT TOOK DETAIL", ".* echo 'a remark of some length'")
	s.drawnAt(120, "history").showsLines(`.* \w{14} echo 'a remark of some length'`)
}
