package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/pflag"

	"guard/cmd"
	"guard/internal/settings"
)

// configured returns the same sandbox with these settings, in guard.toml.
func (s *sandbox) configured(content string) *sandbox {
	s.t.Helper()
	s.write("guard.toml", content)
	return s.with("GUARD_CONFIG=" + s.path("guard.toml"))
}

func TestAMistakeInTheSettingsNamesItsPlaceAndRunsNothing(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"[keys.k]\nonce_per = 'day'":                  `[keys.k]: unknown setting "once_per"; did you mean once-per?`,
		"[keys.k]\nOnce-Per = 'day'":                  "did you mean once-per?",
		"[defaults]\ntimout = 5":                      `[defaults]: unknown setting "timout"; did you mean timeout?`,
		"[keys.'*']\nzzz = 5":                         `[keys."*"]: unknown setting "zzz"`,
		"reddis = 'x'":                                "did you mean redis?",
		"[default]\nlog = true":                       "did you mean [defaults]?",
		"[key.k]\nlog = true":                         "did you mean [keys]?",
		"[backup]\nlog = true":                        "[keys.backup]",
		"[keys]\nlog = true":                          "must be a table",
		"[[keys.k]]\nlog = true":                      "must be a table",
		"defaults = 1":                                "must be a table",
		"[keys.' k']\nlog = true":                     "spaces around",
		"timeout = 5":                                 "belongs under [defaults]",
		"[keys.k]\nredis = 'x'":                       "belongs at the top",
		"[keys.k]\nkey = 'x'":                         "not a setting",
		"\n[keys.k]\ntimeout = 1h":                    "line 3",
		"[keys.k]\ntimeout = “1h”":                    "line 2",
		"[keys.k]\nlog = true\nlog = false":           "line 3",
		"[keys.k]\n# caf\xe9":                         "line 2: invalid UTF-8",
		"\xff\xfe[\x00k\x00":                          "UTF-16",
		"[keys.k]\ntimeout = 'soon'":                  `timeout = "soon"`,
		"[keys.k]\ntimeout = ''":                      "[] turns a setting off",
		"[keys.k]\ntimeout = true":                    "wrong type",
		"[keys.k]\ntimeout = 01:00:00":                "wrong type",
		"[keys.k]\ntimeout = [1, 2]":                  "one value",
		"[keys.k]\nretry = 1.5":                       "wrong type",
		"[keys.k]\nlog = 1":                           "wrong type",
		"[keys.k]\nlog = 'yes'":                       "true or false",
		"[keys.k]\ncommand = 5":                       "wrong type",
		"[keys.k]\ncommand = ['find', +30]":           "needs quotes",
		"[keys.k]\nand-key = 0x10":                    "wrong type",
		"[keys.k]\non-failure = ['mail', '-s']":       "one string",
		"[keys.k]\nenv = {A = 'hunter2'}":             `env = ["NAME=VALUE"]`,
		"[defaults]\nenv = {A = 'hunter2'}":           `example: env = "LANG=`,
		"[keys.k]\nenv = ['A B=hunter2']":             "name of a variable",
		"[keys.k]\ndir = 'app'":                       "must start with /",
		"[keys.k]\nping = 'file:url'":                 "must start with /",
		"\na" + strings.Repeat(".a", 20_000) + " = 1": "line 2: a name has more than 16 parts",
		"a = " + strings.Repeat("[", 20_000):          "nested more than 16",
		"a = " + strings.Repeat("{a=", 20_000):        "nested more than 16",
		"[" + strings.Repeat("a", 20_000) + "]":       "4096 bytes",
		"[keys.k]\non-failure = \"a\\u0000\"":         "NUL",
		"[keys.k]\nlock-file = 'lock'":                "must start with /",
		"[keys.k]\nburst = 3":                         "needs a rate",
		"[keys.k]\ncost = 5\nlimit = '3/h'":           "never fit",
		"[keys.k]\njoin = true\ndefer = true":         "do not go together",
		"[keys.k]\nand-key='j'\n[keys.j]\ncost=0":     `[keys.j]: cost = "0"`,
		"[keys.k]\nping = '127.0.0.1/hunter2'":        "https://",
		"[keys.k]\nping = \"http://h/hunter2\\u\"":    "line 2",
		"redis = 'me:hunter2@127.0.0.1'":              "bad Redis URL",
		"#" + strings.Repeat("x", 1<<20):              "1 MiB",
	} {
		s := newSandbox(t).with("GUARD_STATE_DIR").configured(content)
		for _, r := range []result{s.guard(onKey("", "touch", "ran")...), s.guard("config"), s.guard("config", "k")} {
			if r.exits(125, s.path("guard.toml"), want).prints("").inOneLine(); strings.Contains(r.stderr, "hunter2") {
				t.Errorf("a secret is shown: %s", r.stderr)
			}
		}
		if s.exists("ran") || s.exists(".local") {
			t.Errorf("something was run or stored under %.80q", content)
		}
	}
}

func TestAMistakeInAKeysTableStopsOnlyTheKeysThatUseIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).configured("[keys.bad]\ntimout = 1\n[keys.'worse*']\nretry = 'x'\n[keys.example.com]\nlog = true\n[keys.k]\nretry = 1")
	s.ask("").exits(0).silently()
	s.guard("config", "k").exits(0)
	s.guard("pause", "bad").exits(0)
	s.guard("status").exits(0)
	s.ask("--and-key bad").exits(125, "timout")
	s.guard("run", "--key", "worse-yet", "true").exits(125, "retry")
	s.guard("run", "--key", "example.com", "true").exits(125, `[keys."example.com"]`)
	s.guard("config").exits(125, "timout", "retry", `[keys."example.com"]`)
}

func TestSettingsAreReadHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	const clean = "[keys.\"café\"]\ncommand = [\"echo\", \"déjà\", \"5\"]\nretry = 2\nlog = true\ntimeout = 1.5\n"
	for _, content := range []string{
		clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, " ", "\t"), strings.TrimSpace(clean),
		strings.NewReplacer("2", `"2"`, "true", `"true"`).Replace(clean),
	} {
		s := newSandbox(t).configured(content)
		s.guard("config", "café").exits(0).showsLines(`retry = 2 #.*`, `log = true #.*`, `timeout = "1.5" #.*`)
		s.guard("run", "--key", "café", "--timeout", "0").exits(0).prints("déjà 5\n").silently()
	}
}

func TestACommandOfSeveralLinesIsTheSameWithCRLF(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).configured("[keys.k]\r\ncommand = '''\r\necho one\r\necho two\r\n'''\r\n")
	s.guard("run", "k").exits(0).prints("one\ntwo\n")
}

func TestASettingsFileThatOthersCouldChangeIsRefused(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).configured("")
	for _, mode := range []os.FileMode{0o664, 0o646} {
		must(t, os.Chmod(s.path("guard.toml"), mode))
		s.ask("").exits(125, "chmod go-w "+s.path("guard.toml"))
	}
	must(t, os.Chmod(s.path("guard.toml"), 0o644))
	must(t, os.Chmod(s.dir, 0o777))
	s.ask("").exits(125, "others could replace it")
	must(t, os.Chmod(s.dir, 0o777|os.ModeSticky))
	s.ask("").exits(0)

	must(t, syscall.Mkfifo(s.path("pipe"), 0o600))
	s.ask("--config pipe").exits(125, "not a regular file")
	s.ask("--config missing").exits(125, s.path("missing"), "no such file")
	s.ask("--config /dev/null").exits(0)

	alice := s.asUser(aliceUID)
	alice.guard("config").exits(0)
	must(t, os.Chown(s.path("guard.toml"), aliceUID, aliceUID))
	alice.guard("config").exits(0)
	s.ask("").exits(125, "neither you nor root")
	s.guard("config").exits(125, "neither you nor root")
	s.guard("config", "--config", "guard.toml").exits(0)
}

func TestFlagsAndVariablesOutrankTheConfiguredStore(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("GUARD_STATE_DIR").configured(`state-dir = "~/by-file"`)
	s.ask("--cooldown 1h").exits(0)
	s.ask("--cooldown 1h --state-dir by-file").exits(75)
	s.ask("--cooldown 1h --state-dir by-flag").exits(0)
	s.with("GUARD_STATE_DIR=by-variable").ask("--cooldown 1h").exits(0)

	fleet := newSandbox(t)
	fleet.moveToRedis()
	url := strings.TrimSpace(fleet.sh(`echo "$GUARD_REDIS"`).stdout)
	s = s.configured("redis = '" + url + "'")
	s.ask("--cooldown 1h").exits(0)
	fleet.ask("--cooldown 1h").exits(75)
	s.guard("status", "k").exits(0)
	s.ask("--cooldown 1h --state-dir other").exits(0)
	s.with("GUARD_REDIS=").ask("--cooldown 1h").exits(0)
}

func TestConfigShowsWhereEachSettingComesFromAndNoSecret(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("GUARD_STATE_DIR").configured(`redis = "redis://me:hunter2@127.0.0.1:1"
		[defaults]
		ping = "http://me:hunter2@127.0.0.1:1/hunter2?key=hunter2"
		timeout = "1h"
		[keys."k*"]
		on-failure = "notify 'http://127.0.0.1:1/hunter2' now"
		[keys.k]
		timeout = "2h"
		and-key = "j"
		[keys.j]
		limit = ["1/1h", "2/1d"]`)
	s.guard("config").exits(0).silently().showsLines(`^j +# .*guard.toml$`, `k #.*`, `k\* #.*`)
	r := s.guard("config", "k").exits(0).silently().showsLines(
		`^redis = "redis://127.0.0.1/..." +# .*guard.toml$`, `^ping = "http://127.0.0.1/..." +# .*\[defaults\]$`,
		`^timeout = "2h" +# .*\[keys.k\]$`, `^on-failure = .*\[keys."k\*"\]$`, `^j: limit = \["1/1h", "2/1d"\] +# .*\[keys.j\]$`)
	byVariable := s.with("GUARD_REDIS=redis://:hunter2@127.0.0.2").guard("config", "k").showsLines(`^redis = "redis://127.0.0.2/..." +# GUARD_REDIS$`)
	if strings.Contains(r.stdout+byVariable.stdout, "hunter2") {
		t.Errorf("a secret is shown:\n%s%s", r.stdout, byVariable.stdout)
	}
}

func TestTheExampleSettingsLoad(t *testing.T) {
	t.Parallel()
	example, err := os.ReadFile(filepath.Join(repoRoot, "packaging", "config.example.toml"))
	must(t, err)
	uncommented := regexp.MustCompile(`(?m)^# ([a-z-]+ = )`).ReplaceAllString(string(example), "$1")
	newSandbox(t).configured(uncommented).guard("config").exits(0).silently().showsLines(`backup #.*`, `sms:\* #.*`)
	s := newSandbox(t).configured(string(example))
	for range 3 {
		s.guard("run", "--key", "sms:alice", "true").exits(0)
	}
	s.guard("run", "--key", "sms:alice", "true").exits(75, "limit")

	for _, block := range readManualPage(t, "docs/settings.md").blocks {
		if block.language == "toml" {
			s.configured(block.text).guard("config").exits(0)
		}
	}
}

func TestTheReferenceHasARowForEachOptionAndNoOther(t *testing.T) {
	t.Parallel()
	var documented []string
	for _, row := range regexp.MustCompile("(?m)^\\| `-.*? \\|").FindAllString(readManualPage(t, "docs/reference.md").prose, -1) {
		for _, flag := range regexp.MustCompile(`--([a-z-]+)`).FindAllStringSubmatch(row, -1) {
			documented = append(documented, flag[1])
		}
	}
	for _, option := range settings.New().Options() {
		if !slices.Contains(documented, option.Name) {
			t.Errorf("docs/reference.md has no row that starts with --%s", option.Name)
		}
	}
	root := cmd.Tree()
	var flags []string
	for _, command := range append(root.Commands(), root) {
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag.Name) })
	}
	for _, name := range documented {
		if !slices.Contains(flags, name) {
			t.Errorf("docs/reference.md has a row for --%s, which does not exist", name)
		}
	}
}
