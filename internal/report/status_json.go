package report

import (
	"guard/internal/inspect"
	"guard/internal/rules"
)

// The field names below are a promise to scripts.

type statusJSON struct {
	Key         string        `json:"key"`
	Allowed     bool          `json:"allowed"`
	Reason      *rules.Reason `json:"reason"`
	RetryAt     *string       `json:"retry_at"`
	RefusedBy   *string       `json:"refused_by"`
	Waiting     int           `json:"waiting"`
	Running     []holderJSON  `json:"running"`
	Limits      []limitJSON   `json:"limits"`
	Rate        *rateJSON     `json:"rate"`
	Last        *lastJSON     `json:"last"`
	SucceededAt *string       `json:"succeeded_at"`
	Failures    int           `json:"failures"`
	Health      rules.Health  `json:"health"`
	PendingJobs int           `json:"pending_jobs"`
	Waiters     []waiterJSON  `json:"waiters"`
}

type waiterJSON struct {
	Host    *string `json:"host"`
	PID     *int    `json:"pid"`
	Job     *string `json:"job"`
	Until   *string `json:"until"`
	Stopped bool    `json:"stopped"`
}

type holderJSON struct {
	Host      string  `json:"host"`
	PID       int     `json:"pid"`
	GuardPID  int     `json:"guard_pid"`
	Program   string  `json:"program"`
	Job       *string `json:"job"`
	StartedAt *string `json:"started_at"`
	ID        string  `json:"id"`
	Slots     []int   `json:"slots"`
	RetryAt   *string `json:"retry_at"`
	Owner     string  `json:"owner,omitempty"`
	Deadline  *string `json:"deadline,omitempty"`
}

type limitJSON struct {
	Limit         int     `json:"limit"`
	WindowSeconds float64 `json:"window_seconds"`
	Remaining     int     `json:"remaining"`
	ResetAt       *string `json:"reset_at"`
}

type rateJSON struct {
	Rate       int     `json:"rate"`
	PerSeconds float64 `json:"per_seconds"`
	Burst      int     `json:"burst"`
	Remaining  int     `json:"remaining"`
}

type lastJSON struct {
	Outcome    rules.Outcome `json:"outcome"`
	ExitCode   *int          `json:"exit_code"`
	StartedAt  *string       `json:"started_at"`
	FinishedAt *string       `json:"finished_at"`
}

func statusAsJSON(v inspect.KeyStatus) statusJSON {
	record := v.Record
	status := statusJSON{
		Key: record.Key, Allowed: v.Overall.Allowed(), Reason: orNull(v.Overall.Reason), RetryAt: jsonTime(v.Overall.RetryAt),
		RefusedBy: orNull(v.RefusedBy()), Waiting: len(v.Line),
		Running: []holderJSON{}, Limits: []limitJSON{}, SucceededAt: jsonTime(record.SucceededAt), Failures: record.Failures,
		Health: v.Health(), PendingJobs: v.PendingJobs, Waiters: []waiterJSON{},
	}
	for _, h := range record.Holders {
		status.Running = append(status.Running, holderJSON{
			Host: h.Host, PID: h.PID(), GuardPID: h.Guard.PID, Program: h.Program, Job: orNull(h.Job), StartedAt: jsonTime(h.StartedAt),
			ID: h.RunID(), Slots: append([]int{}, h.Slots...), RetryAt: jsonTime(h.RetryAt), Owner: h.Owner, Deadline: jsonTime(h.Deadline),
		})
	}
	for _, w := range v.Line {
		status.Waiters = append(status.Waiters, waiterJSON{orNull(w.Host), orNull(w.Guard.PID), orNull(w.Job), jsonTime(w.Until), w.Guard.Stopped()})
	}
	for _, a := range v.Allowances {
		if a.Rule == rules.Rate {
			status.Rate = &rateJSON{a.Quota.Count, a.Quota.Per.Seconds(), a.Size, a.Remaining}
		} else {
			status.Limits = append(status.Limits, limitJSON{a.Size, a.Quota.Per.Seconds(), a.Remaining, jsonTime(a.ResetAt)})
		}
	}
	if last := record.Last; last != nil {
		status.Last = &lastJSON{last.Outcome, last.ExitCode, jsonTime(last.StartedAt), jsonTime(last.FinishedAt)}
	}
	return status
}
