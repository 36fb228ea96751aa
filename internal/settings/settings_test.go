package settings

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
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

func TestPatternsAgreeWithRegularExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string) string {
		letters := make([]byte, random.IntN(5))
		for i := range letters {
			letters[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(letters)
	}
	for range 5000 {
		pattern, key := word("aa/?*")+"*"+word("aa/?*"), word("aa/?")+word("aa/?")
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(key)
		if matches(pattern, key) != want {
			t.Fatalf("matches(%q, %q) is not %t", pattern, key, want)
		}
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
