package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// clashingArguments finds two arguments with which a program gets the same derived key.
func clashingArguments(program string) (first, second string) {
	seen := map[[4]byte]string{}
	for n := 0; ; n++ {
		argument := fmt.Sprint("file", n)
		sum := sha256.Sum256([]byte(program + "\x00" + argument))
		if other, found := seen[[4]byte(sum[:4])]; found {
			return other, argument
		}
		seen[[4]byte(sum[:4])] = argument
	}
}

func TestTwoCommandsWithOneHashKeepTheirOwnState(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.write("work", "#!/bin/sh\necho $GUARD_KEY\n")
		program, err := filepath.EvalSymlinks(s.path("work"))
		must(t, err)
		first, second := clashingArguments(program)
		run := func(argument string) result {
			return s.guard("run", "--cooldown", "1h", "--forget-after", "0", program, argument)
		}
		short, long := strings.TrimSpace(run(first).exits(0).stdout), strings.TrimSpace(run(second).exits(0).stdout)
		if !strings.HasPrefix(long, short) || long == short {
			t.Fatalf("the keys are %s and %s", short, long)
		}
		run(first).exits(75, short+`"`)
		// The second command must not move to the short key when the first is done with it.
		s.age(short, 2*time.Hour)
		s.guard("prune", "--idle", "0").exits(0)
		run(second).exits(75, long)
		run(first).exits(0)
	})
}

func TestADerivedKeyIsNotSharedWithAnotherHostInSilence(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	key := strings.TrimSpace(s.guard("run", "--cooldown", "1h", "printenv", "GUARD_KEY").exits(0).stdout)
	host, err := os.Hostname()
	must(t, err)
	s.editRecord(key, func(record string) string { return strings.ReplaceAll(record, `"host":"`+host+`"`, `"host":"web1"`) })
	s.guard("run", "-q", "--cooldown", "1h", "printenv", "GUARD_KEY").exits(125, "on the host web1", "--key "+key)
	s.guard("run", "--key", key, "--cooldown", "1h", "printenv", "GUARD_KEY").exits(75, "cooldown")
}
