package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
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
	ID       string    `json:"id"`
	Key      string    `json:"key"`
	State    string    `json:"state"`
	DueAt    time.Time `json:"due_at"`
	Command  string    `json:"command"`
	ExitCode *int      `json:"exit_code"`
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

func (s *sandbox) untilWaiting(key string, count int) {
	s.t.Helper()
	s.until(fmt.Sprintf("%d wait for %s", count, key), func() bool { return s.status(key).Waiting == count })
}
