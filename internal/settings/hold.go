package settings

import (
	"errors"
	"time"
)

// Hold is what acquire and release are told of a hold that has an owner in place of a process.
type Hold struct {
	Owner string
	For   time.Duration
}

// HoldOptions are those of acquire. The first is for release too.
func (s *Settings) HoldOptions() []Option {
	return group("Flags",
		Value("owner", &s.Hold.Owner, newKind(Text, "TEXT", "pipeline-42", ParseKey), "The key belongs to this name, on any host, and not to a process"),
		Value("for", &s.Hold.For, Duration(time.Second), "How long the owner holds the key; the same call renews it"),
	)
}

// CheckHold checks the options of acquire against one another.
func (s *Settings) CheckHold(hasPID bool) error {
	switch {
	case (s.Hold.Owner == "") != (s.Hold.For == 0):
		return errors.New("--owner and --for go together; example: --owner pipeline-42 --for 30m")
	case s.Hold.Owner != "" && (hasPID || len(s.lockFiles) > 0):
		return errors.New("--owner goes with neither --pid nor --lock-file, as no process stands behind its hold")
	}
	return nil
}
