package e2e

import (
	"os"
	"strings"
	"testing"
)

func recordDamages() map[string]func(string) string {
	return map[string]func(string) string{
		"empty":         func(string) string { return "" },
		"truncated":     func(record string) string { return record[:len(record)/2] },
		"zeroed":        func(record string) string { return strings.Repeat("\x00", len(record)) },
		"out of range":  func(record string) string { return strings.Replace(record, `"concurrency":1`, `"concurrency":0`, 1) },
		"another key's": func(record string) string { return strings.Replace(record, `"key":"k"`, `"key":"x"`, 1) },
	}
}

func TestADamagedRecordIsSetAsideAndTheKeyRecovers(t *testing.T) {
	t.Parallel()
	for name, damage := range recordDamages() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.ask("--cooldown 1h").exits(0)
			var damaged string
			s.editRecord("k", func(record string) string {
				damaged = damage(record)
				return damaged
			})
			s.changesNothing(func() {
				s.ask("--dry-run --cooldown 1m").exits(0, "damaged")
				for _, flags := range []string{"--dry-run --cooldown 1h", "-q --once-per day --on-store-error run", "--limit 9/2m --force"} {
					s.ask(flags).exits(125, "damaged", s.recordPath("k"), "guard reset k")
				}
			})
			// A plain lock starts afresh, but cannot bring back what the longer rule needs.
			s.ask("-q --forget-after 0").exits(0, "warning", "damaged", s.recordPath("k")).inOneLine()
			s.ask("--cooldown 1h").exits(125, "was damaged", "guard reset k").inOneLine()
			s.guard("reset", "k").exits(0)
			s.ask("--cooldown 1h").exits(0).silently()
			s.ask("--cooldown 1h").exits(75, "cooldown").inOneLine()
			if kept, err := os.ReadFile(strings.TrimSuffix(s.recordPath("k"), "json") + "damaged"); err != nil || string(kept) != damaged {
				t.Errorf("the copy holds %q, %v", kept, err)
			}
		})
	}
}

func TestDamageDoesNotFreeTheSlotOfALiveRun(t *testing.T) {
	t.Parallel()
	for name, damage := range recordDamages() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			holder := s.hold("first", "--key", "k", "--cooldown", "1h")
			s.untilHolds("k", s.processIn("first.in"))
			s.editRecord("k", damage)
			s.ask("").exits(75, "damaged", "busy")
			s.ask("").exits(75, "busy").inOneLine()
			s.open("first")
			holder.wait().exits(0)
			s.ask("--cooldown 1m").exits(75, "cooldown")
			s.ask("").exits(0).silently()
		})
	}
}

func TestDamageDoesNotGiveAHoldToAnotherOwner(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("acquire", "--key", "k", "--owner", "first", "--for", "1h").exits(0)
	s.editRecord("k", recordDamages()["truncated"])
	s.guard("acquire", "--key", "k", "--owner", "second", "--for", "1h").exits(125, "a hold", "guard reset k")
}

func TestANewerRecordIsRefusedAndLeftUntouched(t *testing.T) {
	t.Parallel()
	const newer = `{"version":99,"key":{"in":"a new shape"}}`
	s := newSandbox(t)
	holder := s.hold("first", "--key", "k")
	s.untilHolds("k", s.processIn("first.in"))
	s.editRecord("k", func(string) string { return newer })
	s.open("first")
	holder.wait().exits(0, "not recorded", "newer")
	// This clears away the draft that the run itself left.
	s.guard("prune").exits(0, "newer")
	s.changesNothing(func() {
		for _, flags := range []string{"", "--wait forever", "--dry-run", "--on-store-error run"} {
			s.guard(onKey(flags, "touch", "ran")...).exits(125, "newer", "upgrade", s.recordPath("k"))
		}
		s.guard("reset", "k").exits(125, "newer")
		s.guard("prune", "--idle", "0").exits(0, "newer")
	})
	if data, _ := os.ReadFile(s.recordPath("k")); string(data) != newer {
		t.Errorf("the record became %s", data)
	}
	s.guard("run", "--key", "other", "true").exits(0).silently()
}

func TestACallDoesNotReadOtherKeys(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.ask("").exits(0)
	s.editRecord("k", func(string) string { return "damaged" })
	s.guard("run", "--key", "other", "true").exits(0).silently()
	s.ask("").exits(0, "damaged")
}
