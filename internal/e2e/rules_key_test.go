package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheDefaultKeyIsTheProgramAndItsArguments(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, name := range []string{"bin/backup.sh", "other/backup.sh"} {
		s.write(name, "#!/bin/sh\necho $GUARD_KEY\n")
	}
	must(t, os.Symlink("bin", s.path("link")))
	const run = "guard run --cooldown 1h "
	key := strings.TrimSpace(s.sh(run + "bin/backup.sh a b").exits(0).stdout)
	if !regexp.MustCompile(`^backup\.sh-[0-9a-f]{8}$`).MatchString(key) {
		t.Fatalf("the key is %q", key)
	}
	for _, same := range []string{
		run + "$PWD/bin/backup.sh a b",
		run + "link/backup.sh a b",
		run + `-c 'bin/backup.sh "a" b'`,
		"cd other; " + run + "../bin/backup.sh a b",
		"PATH=$PWD/bin:$PATH; " + run + "--timeout 1h backup.sh a b",
	} {
		s.sh(same).exits(75, key)
	}
	for _, different := range []string{"other/backup.sh a b", "bin/backup.sh 'a b'", "bin/backup.sh a b ''", "bin/backup.sh"} {
		s.sh(run + different).exits(0)
	}
}

func TestAnyTextIsAKeyOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	keys := []string{
		"a/b", "a_b", "A/B", "../x", "../../x", "/", ".", "..", "a b", "-x", "*", "%s", "$(id)", `"'\`, "a\nb",
		"caf\u00e9", "cafe\u0301", "+15550100", strings.Repeat("é", 512), strings.Repeat("é", 511) + "e",
	}
	for _, key := range keys {
		s.guard("run", "--key", key, "--cooldown", "1h", "printenv", "GUARD_KEY").exits(0).prints(key + "\n")
	}
	var listed []string
	for _, status := range decoded[[]keyStatus](s.guard("status", "--json")) {
		if status.Reason == "cooldown" {
			listed = append(listed, status.Key)
		}
	}
	slices.Sort(listed)
	if slices.Sort(keys); !slices.Equal(listed, keys) {
		t.Errorf("cooling down: %q", listed)
	}
	if entries, _ := os.ReadDir(s.dir); len(entries) != 1 {
		t.Errorf("something was written beside the state directory: %v", entries)
	}
	s.guard("run", "--key", " a/b ", "--cooldown", "1h", "true").exits(75)
}

func TestAKeyCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	s, call := newSandbox(t), []string{"run", "-k", "a\x1b[2J\nb\u202e", "--cooldown", "1h", "true"}
	s.guard(call...).exits(0)
	s.guard(call...).exits(75, `a\x1b[2J\nb\u202e`).inOneLine()
}
