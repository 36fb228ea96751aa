package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"
)

func withFile(t *testing.T, content string) *Settings {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.toml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GUARD_CONFIG", path)
	return New()
}

func TestConfiguredKeysAreTheExactOnesWithAllTheirRules(t *testing.T) {
	claims, err := withFile(t, `
		defaults.cooldown = "1m"
		keys."b*".concurrency = 3
		keys.b.expect-every = "26h"
		keys.a.cooldown = "2m"
		keys.broken.coldown = "2m"`).ConfiguredKeys()
	if err == nil || !strings.Contains(err.Error(), "[keys.broken]") {
		t.Errorf("the error is %v", err)
	}
	if len(claims) != 2 {
		t.Fatalf("the keys are %+v", claims)
	}
	if a := claims[0]; a.Key != "a" || a.Policy.Cooldown != 2*time.Minute || a.Policy.Concurrency != 1 || a.ExpectEvery != nil {
		t.Errorf("a is %+v", a)
	}
	if b := claims[1]; b.Key != "b" || b.Policy.Cooldown != time.Minute || b.Policy.Concurrency != 3 || *b.ExpectEvery != 26*time.Hour {
		t.Errorf("b is %+v", b)
	}
}

func TestOnlyAProgramsTildeIsExpanded(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	s := withFile(t, "[keys.k]\ncommand = ['~/job', '~/x', '$HOME', '{key}']\nlock-file = '~/$HOME'")
	if _, err := s.Configure(Invocation{Key: "k", Has: always, Given: never}); err != nil {
		t.Fatal(err)
	}
	spec, err := s.Spec(nil)
	if got := strings.Join(spec.Argv(), " "); err != nil || got != home+"/job ~/x $HOME {key}" || string(spec.LockFiles[0]) != home+"/$HOME" {
		t.Errorf("the command is %q and the lock file %q: %v", got, spec.LockFiles, err)
	}
}

func TestOnlyTheHostOfAURLIsShown(t *testing.T) {
	for url, want := range map[string]string{
		"https://me:secret@example.com:8/secret?secret#secret": "https://example.com/...",
		"redis://me:12/secret@example.com":                     "...",
		"redis://me:secret":                                    "...",
		"redis://me:se cret@example.com":                       "...",
		"example.com/secret":                                   "...",
	} {
		if got := onlyHost(url); got != want {
			t.Errorf("%s is shown as %s", url, got)
		}
	}
}

func TestTextInStringsAndCommentsIsNoNesting(t *testing.T) {
	deep := strings.Repeat("[{.", 50) + strings.Repeat(" ", maxNameLength) + "="
	sound := strings.ReplaceAll("# it's X\n[keys.\"a.b\"] # X\na = 'X\\'\nb = \"\\\"X\"\nc = '''X\n'X''''\nd = \"\"\"\nX\\\"\"\"X\"\"\"\"\"\ne = ['', \"\", 'X']\n", "X", deep) +
		"f = [" + strings.Repeat("1.5, ", 2000) + "]\n"
	var document map[string]any
	if err := toml.Unmarshal([]byte(sound), &document); err != nil {
		t.Fatal(err)
	}
	if line := tooDeepAt(sound); line != 0 {
		t.Errorf("line %d is too deep", line)
	}
	if line := tooDeepAt(sound + "g" + strings.Repeat(".g", maxNesting) + " = 1"); line != 11 {
		t.Errorf("the deep name is found on line %d", line)
	}
}

func TestTooManyDropInsOrPatternsAreRefused(t *testing.T) {
	var patterns strings.Builder
	for i := range maxPatterns + 1 {
		fmt.Fprintf(&patterns, "[keys.'%d*']\n", i)
	}
	if err := withFile(t, patterns.String()).Load(); err == nil || !strings.Contains(err.Error(), "1001 patterns") {
		t.Errorf("the error is %v", err)
	}
	for want, c := range map[string]struct{ files, size int }{"1001 files": {maxDropIns + 1, 0}, "4 MiB": {5, maxFileSize}} {
		s := withFile(t, "")
		dir := filepath.Join(filepath.Dir(os.Getenv("GUARD_CONFIG")), dropInDir)
		err := os.Mkdir(dir, 0o700)
		for i := range c.files {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".toml")), []byte(strings.Repeat("#", c.size)), 0o600))
		}
		if err = cmp.Or(err, s.CheckKey("k")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}
