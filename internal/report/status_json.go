package report

import (
	"guard/internal/keys"
	"guard/internal/rules"
)

// The field names below are a promise to scripts.

type statusJSON struct {
	Key         string        `json:"key"`
	Allowed     bool          `json:"allowed"`
	Reason      *rules.Reason `json:"reason"`
	RetryAt     *string       `json:"retry_at"`
	Waiting     int           `json:"waiting"`
	Running     []holderJSON  `json:"running"`
	Limits      []limitJSON   `json:"limits"`
	Rate        *rateJSON     `json:"rate"`
	Last        *lastJSON     `json:"last"`
	SucceededAt *string       `json:"succeeded_at"`
	Failures    int           `json:"failures"`
}

type holderJSON struct {
	Host      string  `json:"host"`
	PID       int     `json:"pid"`
	GuardPID  int     `json:"guard_pid"`
	Program   string  `json:"program"`
	Job       *string `json:"job"`
	StartedAt *string `json:"started_at"`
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

func statusAsJSON(v keys.Verdict) statusJSON {
	record := v.Record
	status := statusJSON{
		Key: record.Key, Allowed: v.Allowed(), Reason: orNull(v.Reason), RetryAt: jsonTime(v.RetryAt), Waiting: v.Ahead,
		Running: []holderJSON{}, Limits: []limitJSON{}, SucceededAt: jsonTime(record.SucceededAt), Failures: record.Failures,
	}
	for _, h := range record.Holders {
		status.Running = append(status.Running, holderJSON{h.Host, h.PID(), h.Guard.PID, h.Program, orNull(h.Job), jsonTime(h.StartedAt)})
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
