package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
)

// newQueueSandbox is a sandbox that, at its end, sees its background workers leave.
func newQueueSandbox(t *testing.T) *sandbox {
	t.Helper()
	s := newSandbox(t)
	t.Cleanup(func() {
		s.cancelJobs()
		s.untilWorkersLeave()
		// A background worker has no environment to send its race reports elsewhere.
		if log := s.workerLog(); strings.Contains(log, "DATA RACE") {
			t.Error(log)
		}
	})
	return s
}

func (s *sandbox) queueDir() string {
	return filepath.Join(s.stateDir, "queue", strconv.Itoa(os.Geteuid()))
}

func (s *sandbox) workerLog() string {
	data, _ := os.ReadFile(filepath.Join(s.queueDir(), "worker.log"))
	return string(data)
}

var workerReadyLine = regexp.MustCompile(`worker (\d+) is ready`)

// backgroundWorkers are the pids of all that have been started, oldest first.
func (s *sandbox) backgroundWorkers() (pids []int) {
	for _, match := range workerReadyLine.FindAllStringSubmatch(s.workerLog(), -1) {
		id, _ := strconv.Atoi(match[1])
		pids = append(pids, id)
	}
	return pids
}

func jobProcessLives(id int) bool { return pid.Of(id).Liveness() == pid.Alive }

func (s *sandbox) untilWorkersLeave() {
	s.t.Helper()
	s.until("the background workers leave", func() bool { return !slices.ContainsFunc(s.backgroundWorkers(), jobProcessLives) })
}

// startQueueWorker returns once schedulers can see the worker.
func (s *sandbox) startQueueWorker(flags ...string) *process {
	s.t.Helper()
	worker := s.start(append([]string{"worker"}, flags...)...)
	s.untilWorkerSays(worker, "is ready")
	return worker
}

func (s *sandbox) untilWorkerSays(worker *process, phrase string) {
	s.t.Helper()
	s.until(fmt.Sprintf("the worker says %q", phrase), func() bool { return strings.Contains(worker.soFar().stderr, phrase) })
}

// storeJob schedules a shell script that is due now, and starts no worker.
func (s *sandbox) storeJob(script string, flags ...string) string {
	s.t.Helper()
	return s.schedule(slices.Concat([]string{"--no-worker", "--in", "0"}, flags, []string{"--", "sh", "-c", script})...)
}

func (s *sandbox) drainQueue(flags ...string) result {
	s.t.Helper()
	return s.guard(append([]string{"worker", "--until-idle"}, flags...)...).exits(0)
}

func (s *sandbox) wantJobState(id, want string) {
	s.t.Helper()
	if job := s.job(id); job.State != want {
		s.t.Fatalf("job %s is %s, want %s", id, job.State, want)
	}
}

func (s *sandbox) wantJobsWrote(name string, want ...string) {
	s.t.Helper()
	if got := s.lines(name); !slices.Equal(got, want) {
		s.t.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func (s *sandbox) pendingJobs() []jobEntry {
	s.t.Helper()
	return slices.DeleteFunc(s.jobs(), func(job jobEntry) bool { return job.State != "pending" })
}

type jobTimes struct {
	ID         string    `json:"id"`
	DueAt      time.Time `json:"due_at"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
}

// jobTimeline lists the jobs by due time.
func (s *sandbox) jobTimeline() []jobTimes {
	s.t.Helper()
	return decoded[[]jobTimes](s.guard("jobs", "--all", "--json"))
}

// jobPID waits for a gated job, or any that writes NAME.in in the same way.
func (s *sandbox) jobPID(name string) int {
	s.t.Helper()
	s.untilExists(name + ".in")
	id, err := strconv.Atoi(strings.TrimSpace(s.read(name + ".in")))
	must(s.t, err)
	return id
}

// killRunner kills the guard process that carries out a gated job.
func (s *sandbox) killRunner(name string) {
	s.t.Helper()
	command, err := pid.Lookup(s.jobPID(name))
	must(s.t, err)
	// An orphan's parent is a process that the test did not start.
	if args := pid.Arguments(command.Parent); !slices.Contains(args, "run-job") {
		s.t.Fatalf("the job's parent is %q, not a runner", args)
	}
	s.killJobProcess(command.Parent)
}

func (s *sandbox) killJobProcess(id int) {
	s.t.Helper()
	must(s.t, syscall.Kill(id, syscall.SIGKILL))
	s.until("the process is gone", func() bool { return !jobProcessLives(id) })
}

func (s *sandbox) stateFilesHolding(phrase string) (paths []string) {
	_ = filepath.WalkDir(s.stateDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), phrase) {
				paths = append(paths, path)
			}
		}
		return nil
	})
	return paths
}

func (s *sandbox) jobRecordPath(id string) string {
	s.t.Helper()
	paths := s.stateFilesHolding(`"order":{"id":"` + id + `"`)
	if len(paths) != 1 {
		s.t.Fatalf("job %s has the records %q", id, paths)
	}
	return paths[0]
}
