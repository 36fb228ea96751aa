package rules

import (
	"slices"
)

// keptLogs is how many of its latest logs a key keeps. It also keeps its last failed one, and that of FirstFailedLog.
const keptLogs = 10

// LoggedRun is an ended run whose output was kept.
type LoggedRun struct {
	Result
	Kept
	// Call is that of its Terms.
	Call string `json:"call,omitempty"`
}

// Kept says how much of a run's output is in the store.
type Kept struct {
	// Complete is false if the end may be missing, as when guard was killed, the disk was full or a daemon kept the pipe.
	Complete bool `json:"complete,omitempty"`
	// Stdout is the length of the run's stdout, if all of that was kept apart from stderr.
	Stdout *int `json:"stdout,omitempty"`
}

// AddLog notes a log, and returns the ids of those that it pushes out.
func (r *Record) AddLog(log LoggedRun) (dropped []string) {
	r.Logs = append(r.Logs, log)
	lastFailed, _ := r.LastLog(func(l LoggedRun) bool { return l.Outcome.IsFailure() })
	firstFailed, _ := r.FirstFailedLog()
	older := r.Logs[:max(0, len(r.Logs)-keptLogs)]
	for _, old := range older {
		if old.ID != lastFailed.ID && old.ID != firstFailed.ID {
			dropped = append(dropped, old.ID)
		}
	}
	r.Logs = slices.DeleteFunc(r.Logs, func(l LoggedRun) bool { return slices.Contains(dropped, l.ID) })
	return dropped
}

// FirstFailedLog finds the first log in the present run of failures. It often has the cause, where later ones have only the effects.
func (r *Record) FirstFailedLog() (LoggedRun, bool) {
	for _, log := range r.Logs {
		if r.Failures > 0 && log.Outcome.IsFailure() && !log.FinishedAt.Before(r.SucceededAt) {
			return log, true
		}
	}
	return LoggedRun{}, false
}

// LastLog finds the newest log that matches.
func (r *Record) LastLog(matches func(LoggedRun) bool) (LoggedRun, bool) {
	for _, log := range slices.Backward(r.Logs) {
		if matches(log) {
			return log, true
		}
	}
	return LoggedRun{}, false
}

// LogBehind finds the log of the run that a cooldown or a period counts from.
func (r *Record) LogBehind(obstacle Obstacle) (LoggedRun, bool) {
	return r.LastLog(func(log LoggedRun) bool {
		switch {
		case obstacle.Reason == Period:
			return log.Outcome == Succeeded && log.StartedAt.Equal(r.SuccessStart)
		case obstacle.AfterFailure:
			return log.FinishedAt.Equal(r.FailureEnd)
		}
		return log.FinishedAt.Equal(r.SuccessEnd)
	})
}
