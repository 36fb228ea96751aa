package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"guard/internal/pid"
)

// These types spell out the JSON that scripts rely on, apart from the code that writes it.

type keyStatus struct {
	Key     string     `json:"key"`
	Allowed bool       `json:"allowed"`
	Reason  string     `json:"reason"`
	RetryAt *time.Time `json:"retry_at"`
	Waiting int        `json:"waiting"`
	Running []struct {
		Host      string    `json:"host"`
		PID       int       `json:"pid"`
		Program   string    `json:"program"`
		StartedAt time.Time `json:"started_at"`
	} `json:"running"`
	Limits []struct {
		Limit         int       `json:"limit"`
		WindowSeconds float64   `json:"window_seconds"`
		Remaining     int       `json:"remaining"`
		ResetAt       time.Time `json:"reset_at"`
	} `json:"limits"`
	Last *struct {
		Outcome    string    `json:"outcome"`
		ExitCode   *int      `json:"exit_code"`
		StartedAt  time.Time `json:"started_at"`
		FinishedAt time.Time `json:"finished_at"`
	} `json:"last"`
}

type historyEntry struct {
	At       time.Time `json:"at"`
	Outcome  string    `json:"outcome"`
	Reason   string    `json:"reason"`
	ExitCode *int      `json:"exit_code"`
	Count    int       `json:"count"`
}

type jobEntry struct {
	ID        string    `json:"id"`
	Key       string    `json:"key"`
	State     string    `json:"state"`
	DueAt     time.Time `json:"due_at"`
	StartedAt time.Time `json:"started_at"`
	Command   string    `json:"command"`
	ExitCode  *int      `json:"exit_code"`
}

func decoded[T any](r result) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.exits(0).stdout), &value); err != nil {
		r.t.Fatalf("%v in %s", err, r)
	}
	return value
}

func (s *sandbox) status(key string) keyStatus {
	s.t.Helper()
	return decoded[keyStatus](s.guard("status", "--json", "--", key))
}

func (s *sandbox) history(key string) []historyEntry {
	s.t.Helper()
	return decoded[[]historyEntry](s.guard("history", "--json", "--", key))
}

func (s *sandbox) untilWaiting(key string, count int) {
	s.t.Helper()
	s.until(fmt.Sprintf("%d wait for %s", count, key), func() bool { return s.status(key).Waiting == count })
}

// untilHolds waits until a key's first holder is shown with its command's pid. Until then guard may still write the record.
func (s *sandbox) untilHolds(key string, command pid.Identity) {
	s.t.Helper()
	s.until(fmt.Sprint("status shows pid ", command.PID), func() bool {
		running := s.status(key).Running
		return len(running) > 0 && running[0].PID == command.PID
	})
}

// keys are those that status lists.
func (s *sandbox) keys() (keys []string) {
	s.t.Helper()
	for _, status := range decoded[[]keyStatus](s.guard("status", "--json")) {
		keys = append(keys, status.Key)
	}
	return keys
}

// hasHistory compares a key's entries, each as its outcome and then any exit code, reason and count.
func (s *sandbox) hasHistory(key string, want ...string) {
	s.t.Helper()
	var got []string
	for _, entry := range s.history(key) {
		line := entry.Outcome
		if entry.ExitCode != nil {
			line += fmt.Sprint(" ", *entry.ExitCode)
		}
		if entry.Reason != "" {
			line += " " + entry.Reason
		}
		if entry.Count != 1 {
			line += fmt.Sprint(" x", entry.Count)
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the history of %q is %q, want %q", key, got, want)
	}
}

// lastRunWas checks the last run of key k.
func (s *sandbox) lastRunWas(outcome string, status int) {
	s.t.Helper()
	last := s.status("k").Last
	if last == nil || last.Outcome != outcome || last.ExitCode == nil || *last.ExitCode != status {
		s.t.Fatalf("want %s with status %d from %s", outcome, status, s.guard("status", "--json", "k"))
	}
}

func (s *sandbox) jobs() []jobEntry {
	s.t.Helper()
	return decoded[[]jobEntry](s.guard("jobs", "--all", "--json"))
}

func (s *sandbox) job(id string) jobEntry {
	s.t.Helper()
	jobs := s.jobs()
	i := slices.IndexFunc(jobs, func(job jobEntry) bool { return job.ID == id })
	if i < 0 {
		s.t.Fatalf("job %s is not among %+v", id, jobs)
	}
	return jobs[i]
}

// schedule returns the new job's id.
func (s *sandbox) schedule(args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(s.guard(append([]string{"schedule"}, args...)...).exits(0).stdout)
}

// storeJob schedules a shell script that is due now, and starts no worker.
func (s *sandbox) storeJob(script string, flags ...string) string {
	s.t.Helper()
	return s.schedule(slices.Concat([]string{"--no-worker", "--in", "0"}, flags, []string{"--", "sh", "-c", script})...)
}

func (s *sandbox) hasJobState(id, want string) {
	s.t.Helper()
	if job := s.job(id); job.State != want {
		s.t.Fatalf("job %s is %s, want %s", id, job.State, want)
	}
}

func (s *sandbox) pendingJobs() []jobEntry {
	s.t.Helper()
	return slices.DeleteFunc(s.jobs(), func(job jobEntry) bool { return job.State != "pending" })
}

// cancelJobs empties the queue, at which a background worker leaves.
func (s *sandbox) cancelJobs() {
	if _, err := os.Stat(s.queueDir()); err != nil && s.redis == nil {
		return
	}
	var jobs []jobEntry
	_ = json.Unmarshal([]byte(s.guard("jobs", "--json").stdout), &jobs)
	for _, job := range jobs {
		s.guard("cancel", job.ID)
	}
}

// startWorker returns once schedulers can see the worker.
func (s *sandbox) startWorker(flags ...string) *process {
	s.t.Helper()
	worker := s.start(append([]string{"worker"}, flags...)...)
	worker.untilSays("is ready")
	return worker
}

// drainQueue runs a worker until no job is left.
func (s *sandbox) drainQueue(flags ...string) result {
	s.t.Helper()
	return s.guard(append([]string{"worker", "--until-idle"}, flags...)...).exits(0)
}

func (s *sandbox) queueDir() string {
	return filepath.Join(s.stateDir, "queue", strconv.Itoa(os.Geteuid()))
}

// workerLog is what the background workers have written.
func (s *sandbox) workerLog() string {
	data, _ := os.ReadFile(filepath.Join(s.queueDir(), "worker.log"))
	return string(data)
}

var workerReadyLine = regexp.MustCompile(`worker (\d+) is ready`)

// backgroundWorkers are all that have been started, oldest first.
func (s *sandbox) backgroundWorkers() (workers []pid.Identity) {
	for _, match := range workerReadyLine.FindAllStringSubmatch(s.workerLog(), -1) {
		number, _ := strconv.Atoi(match[1])
		workers = append(workers, pid.Of(number))
	}
	return workers
}

func (s *sandbox) untilWorkersLeave() {
	s.t.Helper()
	s.until("the background workers leave", func() bool { return !slices.ContainsFunc(s.backgroundWorkers(), alive) })
}
