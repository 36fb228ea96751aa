package state

import (
	"fmt"

	"guard/internal/pid"
)

// HeldError tells who kept a lock on files for as long as a call could wait. It comes wrapped
// with the context's cause, or with ErrUnavailable if the store's own timeout passed first.
type HeldError struct {
	Place string
	// Holder is zero unless the process is known to be a guard, so it is safe to send it CONT.
	Holder  pid.Identity
	Stopped bool
}

func (e *HeldError) Error() string {
	switch {
	case e.Holder.PID == 0:
		return e.Place + " is locked by another process"
	case e.Stopped:
		return fmt.Sprintf("%s is locked by a stopped guard (pid %[2]d): `guard resume KEY` or `kill -CONT %[2]d` continues it",
			e.Place, e.Holder.PID)
	}
	return fmt.Sprintf("%s is locked by another guard (pid %d)", e.Place, e.Holder.PID)
}
