package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// repoRoot is relative to this package, where go test runs.
const repoRoot = "../.."

// binDir holds the guard under test, and raceDir the reports of its race detector.
var binDir, raceDir string

func guardPath() string { return filepath.Join(binDir, "guard") }

func TestMain(m *testing.M) {
	status, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func buildAndRun(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "guard-e2e-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	binDir, raceDir = dir, filepath.Join(dir, "races")
	// Some tests run guard as other users.
	for path, mode := range map[string]os.FileMode{binDir: 0o755, raceDir: 0o777} {
		if err := os.MkdirAll(path, mode); err != nil {
			return 0, err
		}
		if err := os.Chmod(path, mode); err != nil {
			return 0, err
		}
	}
	build := exec.Command("go", "build", fmt.Sprintf("-race=%t", raceEnabled), "-o", guardPath(), ".")
	build.Dir = repoRoot
	if !raceEnabled {
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if output, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building guard: %w\n%s", err, output)
	}
	status := m.Run()
	if reports, _ := filepath.Glob(filepath.Join(raceDir, "*")); len(reports) > 0 {
		report, _ := os.ReadFile(reports[0])
		return 0, fmt.Errorf("guard had %d data races; the first:\n%s", len(reports), report)
	}
	return status, nil
}
