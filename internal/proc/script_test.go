package proc

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// shells are what /bin/sh is on the systems that guard runs on.
func shells(t testing.TB) []string {
	t.Helper()
	var found []string
	for _, name := range []string{"dash", "bash"} {
		path, err := exec.LookPath(name)
		if err != nil {
			t.Fatal(err)
		}
		found = append(found, path)
	}
	return found
}

// asSh prepares a shell under the name sh, which changes how bash behaves.
func asSh(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Args[0] = "sh"
	return cmd
}

func isDirect(script string) bool {
	_, direct := splitPlain(script)
	return direct
}

func TestSplitStartsPlainWordsDirectly(t *testing.T) {
	for script, want := range map[string][]string{
		"ls":                             {"ls"},
		"  ./job.sh\t-v  --to=a,b ":      {"./job.sh", "-v", "--to=a,b"},
		`grep 'a b' "c d" '' ""`:         {"grep", "a b", "c d", "", ""},
		`sed 's/\(a\)/$1;` + "`" + `/'x`: {"sed", `s/\(a\)/$1;` + "`/x"},
		`say "it's" '"' é`:               {"say", "it's", `"`, "é"},
	} {
		if got := Split(script); !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, want %q", script, got, want)
		}
	}
}

func TestSplitGivesAnythingElseToTheShellWhole(t *testing.T) {
	for _, script := range []string{
		"", " ", "a; b", "a | b", "a &", "a >f", "a <f", "a\nb", "a $V", `a "$V"`, "a `b`", "a ~", "a *", "a ?", "a [b]", "a {b,c}",
		"a #b", "A=b c", `a \b`, `a "\d"`, "(a)", "! a", "a 'b", "a \xff", "a \r", "cd /", "'cd' /", "'' a", "%1",
	} {
		if got, want := Split(script), []string{shell, "-c", script}; !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, want %q", script, got, want)
		}
	}
}

func TestAScriptIsNeverTakenForTheShellsOptions(t *testing.T) {
	for _, script := range []string{"-x; echo ran", "+x; echo ran"} {
		args := Split(script)
		if output, _ := exec.Command(args[0], args[1:]...).Output(); string(output) != "ran\n" {
			t.Errorf("%q printed %q", args, output)
		}
	}
}

func TestSplitLeavesTheSearchToTheShellWithoutPath(t *testing.T) {
	t.Setenv("PATH", "")
	if err := os.Unsetenv("PATH"); err != nil {
		t.Fatal(err)
	}
	if isDirect("ls") {
		t.Error("the command would be looked for in fewer directories than a shell's")
	}
}

func TestSplitKnowsEveryWordOfBash(t *testing.T) {
	output, err := exec.Command("bash", "-c", "compgen -b -k").Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("bash listed %q: %v", output, err)
	}
	for word := range strings.FieldsSeq(string(output)) {
		if isDirect(word + " a") {
			t.Errorf("%q would be looked for as a program", word)
		}
	}
}

// oracle asks real shells which program a script starts, and with what.
type oracle struct {
	shells []string
	// dir is the whole of PATH, and reporter prints its own name and arguments.
	dir, reporter string
}

func newOracle(t testing.TB) oracle {
	t.Helper()
	o := oracle{shells: shells(t), dir: t.TempDir(), reporter: filepath.Join(t.TempDir(), "reporter")}
	if err := os.WriteFile(o.reporter, []byte("#!/bin/sh\n"+`printf '%s\0' "${0##*/}" "$@"`), 0o755); err != nil {
		t.Fatal(err)
	}
	return o
}

// check holds the direct route to the shells, and reports whether the script took it.
func (o oracle) check(t *testing.T, script string) bool {
	t.Helper()
	words, direct := splitPlain(script)
	if !direct {
		if args := Split(script); args[0] != shell || args[len(args)-1] != script {
			t.Fatalf("Split(%q) = %q, want it whole for the shell", script, args)
		}
		return false
	}
	link := filepath.Join(o.dir, words[0])
	if strings.Contains(words[0], "/") || os.Symlink(o.reporter, link) != nil {
		// No file of the test's own can have that name, so the word is checked as an argument.
		return o.check(t, "program "+script)
	}
	defer os.Remove(link)
	for _, path := range o.shells {
		cmd := asSh(path, "-c", "--", script)
		cmd.Dir, cmd.Env = o.dir, []string{"PATH=" + o.dir}
		output, err := cmd.CombinedOutput()
		if got := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00"); err != nil || !slices.Equal(got, words) {
			t.Fatalf("Split(%q) = %q, but %s makes it %q (%v)", script, words, path, got, err)
		}
	}
	return true
}

func randomScript(random *rand.Rand) string {
	plain := []string{"a", "b7", " ", " ", " ", "\t", "-", "+", ".", "/", ":", ",", "@", "%", "=", "é", "\u00a0", "\u0085", "''", `""`, "cd", "if"}
	special := strings.Split("$ ` \\ ' \" ; & | < > ( ) { } [ ] * ? ~ # ! ^ \n \r \v \x01 \x7f \xff $( \\n 2>", " ")
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	var script strings.Builder
	for range 1 + random.IntN(8) {
		switch roll := random.IntN(20); {
		case roll == 0:
			script.WriteString(pick(special))
		case roll < 7:
			quote := pick([]string{"'", `"`})
			script.WriteString(quote + pick(special) + pick(slices.Concat(plain, special)) + quote)
		default:
			script.WriteString(pick(plain))
		}
	}
	return script.String()
}

func TestTheDirectRouteAgreesWithTheShells(t *testing.T) {
	o, random := newOracle(t), rand.New(rand.NewPCG(1, 2))
	const scripts = 600
	direct := 0
	for range scripts {
		if o.check(t, randomScript(random)) {
			direct++
		}
	}
	if direct < scripts/4 {
		t.Errorf("only %d of %d scripts took the direct route, which proves little", direct, scripts)
	}
}

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"a b", `a 'b c' "d"e ''`, `a '\' "'" '$(b)'`, "a '\n'\tb", "a=b c", "a; b", "-a é", "./a ''b"} {
		f.Add(seed)
	}
	o := newOracle(f)
	f.Fuzz(func(t *testing.T, script string) {
		if strings.Contains(script, "\x00") || len(script) > 4096 {
			t.Skip("not an argument that a shell can be given")
		}
		o.check(t, script)
	})
}
