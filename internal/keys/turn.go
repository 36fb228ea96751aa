package keys

import (
	"context"
	"time"
)

// Turn is a place at the head of a key's line, kept for a run that another process will make.
// A nil *Turn is no place at all.
type Turn struct {
	// Refused is set if patience ran out first.
	Refused bool
	gate    *gate
}

// AwaitTurn stands in line until the call would be allowed.
func (k Keys) AwaitTurn(ctx context.Context, spec Spec, patience time.Duration) (*Turn, error) {
	g := newGate(k, spec, nil)
	g.unlogged, g.ancestors = true, noAncestors
	v, err := g.pass(ctx, patience)
	g.lock.release()
	if err != nil {
		g.close()
		return nil, err
	}
	return &Turn{Refused: !v.Allowed(), gate: g}, nil
}

// Ticket lets that run take the place. It is empty if there was no line.
func (t *Turn) Ticket() string {
	if t == nil {
		return ""
	}
	return t.gate.ticket
}

// Close gives up the place, unless the run has taken it.
func (t *Turn) Close() {
	if t != nil {
		t.gate.close()
	}
}

// noAncestors is for jobs, which are no part of the run that happened to start their worker.
func noAncestors() []int { return nil }
