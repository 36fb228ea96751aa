// # Scripts
//
// Each file in testdata/script runs twice, on files and on Redis; a line that starts with [files] or [redis]
// runs on that store alone. A script has testscript's own commands (exec, stdout, stderr, exists, env, cmp
// and so on: see github.com/rogpeppe/go-internal/testscript), and these:
//
//	guard ARG...               runs guard, which must exit 0
//	exits STATUS PROGRAM...    runs a program, which must exit with that status
//	unchanged COMMAND...       runs guard or exits, which must change no file and nothing in the store
//	explains PHRASE...         stdout is empty, and stderr is one line of guard's that has each phrase
//	lines FILE LINE...         the file, stdout or stderr is exactly these lines
//	json PATH VALUE            stdout is JSON with that value at the path
//	capture NAME [PATH]        sets a variable to stdout, or to the value at a path in it
//	history KEY ENTRY...       the key has exactly this history, as in 'failed 3' 'rejected busy x2'
//	age KEY DURATION           lets that much time pass for the key
//	start NAME PROGRAM...      starts a program in the background
//	ends NAME STATUS           waits for it to exit with that status; its output is then stdout and stderr
//	hold NAME FLAG...          starts "guard run FLAG... gate NAME", and returns once the gate runs
//	open NAME                  lets the gate end
//	worker FLAG...             starts a worker under the name "worker". On Redis none starts by itself
//	until exists FILE
//	until waiting KEY COUNT    that many callers are in line
//	until says NAME PHRASE     a program in the background has written the phrase to stderr
//	until prints PATTERN PROGRAM...
//
// A JSON path has dots between its steps. A step into a list is an index, FIELD=VALUE for the item that
// has it, or * for all items, whose values are joined by spaces: last.outcome, id=$ID.state, *.key.
//
// The program "gate NAME" writes its pid to NAME.in and runs until "open NAME". A file of the script that
// starts with #! is executable. $MIDDAY is a time zone where no day ends during the test.

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"guard/internal/timespec"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(repoRoot, "testdata", "script", "*.txtar"))
	if len(files) == 0 {
		t.Fatal("there are no scripts", err)
	}
	for _, file := range files {
		for _, store := range stores {
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar")+"/"+store, func(t *testing.T) {
				t.Parallel()
				sc := &script{started: map[string]*process{}}
				testscript.RunT(sameTest{t}, testscript.Params{
					Files:       []string{file},
					WorkdirRoot: tempDir(t),
					Deadline:    time.Now().Add(2 * patience),
					Setup:       func(env *testscript.Env) error { return sc.setUp(t, env, store) },
					Cmds:        sc.commands(),
					Condition: func(name string) (bool, error) {
						if !slices.Contains(stores, name) {
							return false, errors.New("it is not a store")
						}
						return name == store, nil
					},
				})
			})
		}
	}
}

// sameTest keeps testscript from starting a subtest, so that a script and its sandbox share one test.
type sameTest struct{ *testing.T }

func (t sameTest) Run(_ string, test func(testscript.T)) { test(t) }
func (sameTest) Parallel()                               {}
func (sameTest) Verbose() bool                           { return false }

// script is one run of one file. A command with too few arguments panics, and the trace names it.
type script struct {
	s       *sandbox
	ts      *testscript.TestScript
	started map[string]*process
}

func (sc *script) setUp(t *testing.T, env *testscript.Env, store string) error {
	sc.s = sandboxIn(t, env.WorkDir)
	if store == "redis" {
		sc.s.moveToRedis()
	}
	env.Vars = slices.Concat([]string{"WORK=" + env.WorkDir, "MIDDAY=" + middayZone()}, sc.s.env)
	return fs.WalkDir(os.DirFS(env.WorkDir), ".", func(name string, _ fs.DirEntry, err error) error {
		if content := sc.s.read(name); strings.HasPrefix(content, "#!") {
			// A new file and not a chmod, for the reason that write gives.
			err = os.Remove(sc.s.path(name))
			sc.s.write(name, content)
		}
		return err
	})
}

func (sc *script) commands() map[string]func(*testscript.TestScript, bool, []string) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range map[string]func(args []string){
		"guard":     func(args []string) { sc.exits(append([]string{"0", "guard"}, args...)) },
		"exits":     sc.exits,
		"unchanged": func(args []string) { sc.s.changesNothing(func() { commands[args[0]](sc.ts, false, args[1:]) }) },
		"explains":  func(args []string) { sc.last().exits(0, args...).prints("").inOneLine() },
		"lines":     sc.lines,
		"json":      sc.json,
		"capture":   sc.capture,
		"history":   func(args []string) { sc.s.hasHistory(args[0], args[1:]...) },
		"age":       sc.age,
		"start":     func(args []string) { sc.started[args[0]] = sc.s.launch(sc.here().command(args[1], args[2:]...)) },
		"ends":      sc.ends,
		"hold":      func(args []string) { sc.started[args[0]] = sc.here().hold(args[0], args[1:]...) },
		"open":      func(args []string) { sc.s.open(args[0]) },
		"worker":    func(args []string) { sc.started["worker"] = sc.here().startWorker(args...) },
		"until":     sc.until,
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("unsupported: ! %s", name)
			}
			sc.ts = ts
			command(args)
		}
	}
	return commands
}

// here is the sandbox with the script's present variables, which testscript shows only to a program.
func (sc *script) here() *sandbox {
	// They go to a file outside the sandbox, to stay out of the log and of its fingerprint.
	const file = "../variables"
	sc.ts.Check(sc.ts.Exec("sh", "-c", `env -0 >"$WORK/`+file+`"`))
	return sc.s.with(strings.Split(sc.s.read(file), "\x00")...)
}

// last is the output of the latest program.
func (sc *script) last() result {
	return result{t: sc.s.t, stdout: sc.ts.ReadFile("stdout"), stderr: sc.ts.ReadFile("stderr")}
}

func (sc *script) number(word string) int {
	number, err := strconv.Atoi(word)
	sc.ts.Check(err)
	return number
}

func (sc *script) exits(args []string) {
	status, err := 0, sc.ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	sc.ts.Check(err)
	if status != sc.number(args[0]) {
		sc.ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

func (sc *script) ends(args []string) {
	r := sc.started[args[0]].wait().exits(sc.number(args[1]))
	fmt.Fprint(sc.ts.Stdout(), r.stdout)
	fmt.Fprint(sc.ts.Stderr(), r.stderr)
}

func (sc *script) lines(args []string) {
	want := strings.Join(append(args[1:], ""), "\n")
	if got := sc.ts.ReadFile(args[0]); got != want {
		sc.ts.Fatalf("%s is %q, want %q", args[0], got, want)
	}
}

func (sc *script) age(args []string) {
	span, backwards := strings.CutPrefix(args[1], "-")
	by, err := timespec.ParseDuration(span)
	sc.ts.Check(err)
	if backwards {
		by = -by
	}
	sc.s.age(args[0], by)
}

func (sc *script) until(args []string) {
	switch args[0] {
	case "exists":
		sc.s.untilExists(args[1])
	case "waiting":
		sc.s.untilWaiting(args[1], sc.number(args[2]))
	case "says":
		sc.started[args[1]].untilSays(args[2])
	case "prints":
		s, pattern := sc.here(), regexp.MustCompile("(?m)"+args[1])
		s.until("the output matches "+args[1], func() bool {
			return pattern.MatchString(s.launch(s.command(args[2], args[3:]...)).wait().stdout)
		})
	default:
		sc.ts.Fatalf("usage: until exists|waiting|says|prints ...")
	}
}

func (sc *script) capture(args []string) {
	value := strings.TrimSpace(sc.last().stdout)
	if len(args) > 1 {
		value = sc.valueAt(json.RawMessage(value), args[1])
	}
	if value == "" {
		sc.ts.Fatalf("there is nothing to capture")
	}
	sc.ts.Setenv(args[0], value)
}

func (sc *script) json(args []string) {
	if got := sc.valueAt(json.RawMessage(sc.last().stdout), args[0]); got != args[1] {
		sc.ts.Fatalf("%s is %q, want %q", args[0], got, args[1])
	}
}

// valueAt follows a JSON path. It gives a string without its quotes, and any other value as it is written.
func (sc *script) valueAt(value json.RawMessage, path string) string {
	if path == "" {
		text := string(value)
		if strings.HasPrefix(text, `"`) {
			sc.ts.Check(json.Unmarshal(value, &text))
		}
		return text
	}
	step, rest, _ := strings.Cut(path, ".")
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &object) == nil && object[step] != nil {
		return sc.valueAt(object[step], rest)
	}
	var list []json.RawMessage
	isList := json.Unmarshal(value, &list) == nil && list != nil
	field, wanted, selects := strings.Cut(step, "=")
	var found []string
	for i, item := range list {
		if step == "*" || step == strconv.Itoa(i) || selects && sc.valueAt(item, field) == wanted {
			found = append(found, sc.valueAt(item, rest))
		}
	}
	if !isList || len(found) == 0 && step != "*" {
		sc.ts.Fatalf("there is no %q in %s", step, value)
	}
	return strings.Join(found, " ")
}
