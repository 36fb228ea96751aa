package rules

import (
	"fmt"
	"slices"
	"time"
)

// NoStatus is the Released of a section whose guard release had no --exit, although its rules need one.
const NoStatus = -1

// ReasonUnreported is a section that had to say whether it succeeded, and did not.
const ReasonUnreported Reason = "unreported"

// HoldOf finds the hold of an owner.
func (r *Record) HoldOf(owner string) (hold Holder, found bool) {
	if i := slices.IndexFunc(r.Holders, func(h Holder) bool { return h.Owner == owner }); i >= 0 && owner != "" {
		return r.Holders[i], true
	}
	return Holder{}, false
}

// IsLastingHold reports whether the holder is a hold that has been neither released nor stopped, and has not run out.
func (h Holder) IsLastingHold(now time.Time) bool {
	return h.Owner != "" && h.Released == nil && h.Stop == nil && now.Before(h.Deadline)
}

// SectionResult is how a section has ended, going by whether it was released or told to stop.
func (h Holder) SectionResult() Result {
	result := Result{Outcome: Failed, Attempts: 1}
	if h.Released != nil && *h.Released != NoStatus {
		result.ExitCode = h.Released
	}
	switch {
	case h.Stop != nil && h.Stop.Cause == StopSuperseded:
		result.Outcome = Superseded
	case h.Stop != nil:
		result.Reason = ReasonCancelled
	case h.Released == nil && h.Owner != "":
		result.Outcome, result.Reason, result.FinishedAt = TimedOut, ReasonUnreported, h.Deadline
		result.Detail = fmt.Sprintf("the hold of %q ran out", h.Owner)
	case result.ExitCode == nil && h.NeedsStatus:
		result.Reason, result.Detail = ReasonUnreported, "ended with no guard release --exit"
	case result.ExitCode == nil:
		result.Outcome = Ended
	case result.Code() == 0:
		result.Outcome = Succeeded
	}
	return result
}
