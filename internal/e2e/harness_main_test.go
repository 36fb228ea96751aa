// # How to write a test
//
// The tests treat guard as a black box: they run the binary, and read or edit what it stores.
//
// What a person could type and read belongs in a script under testdata/script. Each script is a page of a
// manual and runs on both stores; harness_script_test.go lists its commands. Write Go for signals, terminals,
// crashes, races, odd bytes and arithmetic on times:
//
//	func TestTermEndsAWaiter(t *testing.T) {
//		t.Parallel()
//		onBothStores(t, func(t *testing.T, s *sandbox) { // or s := newSandbox(t), for files alone
//			s.hold("first", "--key", "k") // a run that lasts until s.open("first")
//			waiter := s.start("run", "--key", "k", "--wait", "forever", "true")
//			s.untilWaiting("k", 1)
//			waiter.signal(syscall.SIGTERM)
//			waiter.wait().diesOf(syscall.SIGTERM).silently()
//			s.guard("run", "--key", "k", "true").exits(75, "busy")
//		})
//	}
//
// Wait for an event with until, never for a time. To let hours pass, call s.age. Begin a test that
// takes over a second with slow(t). A helper that only one file needs stays in that file.
//
//	harness_sandbox_test.go   a test's directory and environment, and how to start things there
//	harness_process_test.go   a started process, its result, and other processes by their pids
//	harness_queries_test.go   status, history, jobs and workers
//	harness_stores_test.go    both stores, several hosts, and the stored records
//	harness_terminal_test.go  a real pty
//	harness_linux_test.go     namespaces
//
// "go test -short" runs the scripts and the quick tests, and "-run Scripts/pause/redis" one script on
// one store. GUARD_TEST_BINARY is the absolute path of a guard to test, in place of building one.

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"testing"
)

// repoRoot is relative to this package, where go test runs.
const repoRoot = "../.."

// releaseCommit is the last release, under whose running commands this build may be installed.
const releaseCommit = "aec91be"

// binDir holds the guard under test, and raceDir the reports of its race detector.
var binDir, raceDir string

func guardPath() string { return filepath.Join(binDir, "guard") }

func TestMain(m *testing.M) {
	catchIgnoredSignals()
	// Most tests wait for other processes, so more run at once than there may be cores. The command line is parsed later, and wins.
	_ = flag.Set("test.parallel", "6")
	status, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

// Under nohup, or as a script's background job, the tests start with signals ignored, and so would all
// that they run. A signal that is caught instead has its default action again in a child.
func catchIgnoredSignals() {
	unheard := make(chan os.Signal, 1)
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(unheard, sig)
		}
	}
	// Go cannot tell whether these were ignored, as they are within a shell's $(...).
	signal.Notify(unheard, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
}

func buildAndRun(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "guard-e2e-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	binDir, raceDir = dir, filepath.Join(dir, "races")
	// Some tests run guard as other users.
	err = errors.Join(os.Chmod(binDir, 0o755), os.Mkdir(raceDir, 0o777), os.Chmod(raceDir, 0o777),
		os.WriteFile(filepath.Join(binDir, "gate"), []byte("#!/bin/sh\n"+gated(`"$1"`)+"\n"), 0o755), installGuard())
	if err != nil {
		return 0, err
	}
	status := m.Run()
	if sharedRedis.server != nil {
		sharedRedis.server.Close()
	}
	if reports, _ := filepath.Glob(filepath.Join(raceDir, "*")); len(reports) > 0 {
		report, _ := os.ReadFile(reports[0])
		return 0, fmt.Errorf("guard had %d data races; the first:\n%s", len(reports), report)
	}
	return status, nil
}

func installGuard() error {
	given := os.Getenv("GUARD_TEST_BINARY")
	if given == "" {
		info, _ := debug.ReadBuildInfo()
		return build(repoRoot, guardPath(), slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
	}
	// A copy, since other users may not be able to reach the original.
	binary, err := os.ReadFile(given)
	if err != nil {
		return fmt.Errorf("GUARD_TEST_BINARY: %w", err)
	}
	return os.WriteFile(guardPath(), binary, 0o755)
}

func build(source, binary string, race bool) error {
	cmd := exec.Command("go", "build", "-buildvcs=false", fmt.Sprintf("-race=%t", race), "-o", binary, ".")
	cmd.Dir = source
	if !race {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", binary, err, output)
	}
	return nil
}

// releasedGuard is the path of the last release's binary. To run it, use s.using(releasedGuard(t)).
func releasedGuard(t *testing.T) string {
	t.Helper()
	slow(t)
	if output, err := exec.Command("git", "-C", repoRoot, "cat-file", "-e", releaseCommit+"^{commit}").CombinedOutput(); err != nil {
		t.Skipf("building the last release needs git and the commit %s: %v %s", releaseCommit, err, output)
	}
	binary, err := buildRelease()
	must(t, err)
	return binary
}

var buildRelease = sync.OnceValues(func() (string, error) {
	source := filepath.Join(binDir, "released")
	unpack := exec.Command("sh", "-c", `mkdir -m 755 "$1" && git archive "$2" | tar -x -C "$1"`, "sh", source, releaseCommit)
	unpack.Dir = repoRoot
	if output, err := unpack.CombinedOutput(); err != nil {
		return "", fmt.Errorf("unpacking the last release: %w\n%s", err, output)
	}
	binary := filepath.Join(source, "guard")
	return binary, build(source, binary, false)
})

// slow skips a test under -short.
func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("too slow for -short")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
