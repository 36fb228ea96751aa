package rules

// NoStatus is the Released of a section whose guard release had no --exit, although its rules need one.
const NoStatus = -1

// ReasonUnreported is a section that had to say whether it succeeded, and did not.
const ReasonUnreported Reason = "unreported"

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
	case result.ExitCode == nil && h.NeedsStatus:
		result.Reason, result.Detail = ReasonUnreported, "ended with no guard release --exit"
	case result.ExitCode == nil:
		result.Outcome = Ended
	case result.Code() == 0:
		result.Outcome = Succeeded
	}
	return result
}
