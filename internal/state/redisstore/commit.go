package redisstore

import (
	"encoding/json"
	"fmt"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
)

// What commit.lua answers, besides "late".
const (
	statusApplied   = "applied"
	statusConflict  = "conflict"
	statusForgotten = "forgotten"
)

// commitWindow is how long after its snapshot a commit is valid. It is over before any retrying is.
const commitWindow = noticeWithin - 2*shortestAttempt

// commit is a change on its way to the server. Every copy that is sent bears the same token, and the
// server keeps a receipt for it, so the change is applied once however many replies are lost.
type commit struct {
	change  state.Change
	request *request

	status   string
	presence state.Presence
}

// wireChange is what commit.lua takes. Times and lengths are milliseconds.
type wireChange struct {
	// Token becomes the record's revision. Being random, it cannot recur after a deletion as a counter would.
	Token       string `json:"token"`
	Conditional bool   `json:"conditional"`
	Revision    string `json:"revision"`
	// Deadline passes before the sender gives up, so a delayed copy cannot act behind its back.
	Deadline   int64 `json:"deadline"`
	ReceiptEnd int64 `json:"receipt_end"`

	// Keep is set when there is data, and is negative for ever.
	Keep      *int64      `json:"keep,omitempty"`
	Delete    bool        `json:"delete,omitempty"`
	SetAside  bool        `json:"set_aside,omitempty"`
	Enter     *wireLease  `json:"enter,omitempty"`
	Leave     []string    `json:"leave,omitempty"`
	Events    []wireEvent `json:"events,omitempty"`
	LogLength int         `json:"log_length"`
	Enqueue   *wireEntry  `json:"enqueue,omitempty"`
	Dequeue   *wireEntry  `json:"dequeue,omitempty"`
}

type wireLease struct {
	ID     string `json:"id"`
	Length int64  `json:"length"`
	Holder string `json:"holder"`
}

type wireEvent struct {
	Log  state.Log `json:"log"`
	Row  string    `json:"row"`
	Data string    `json:"data"`
}

// isConditional is false for a change that only adds events: a stream of refusals must not starve a run.
func isConditional(c state.Change) bool {
	return c.Data != nil || c.Delete || c.SetAside || c.Enter != nil || len(c.Leave) > 0 ||
		!c.Enqueue.IsZero() || !c.Dequeue.IsZero()
}

func isZero(c state.Change) bool { return !isConditional(c) && len(c.Events) == 0 }

func (s *Store) newCommit(name string, base version, change state.Change) *commit {
	deadline := base.Now.Add(commitWindow)
	wire := wireChange{
		Token:       state.NewRunID(),
		Conditional: isConditional(change),
		Revision:    base.revision,
		Deadline:    deadline.UnixMilli(),
		ReceiptEnd:  deadline.Add(s.maxWait() + time.Second).UnixMilli(),
		Delete:      change.Delete,
		SetAside:    change.SetAside,
		Leave:       change.Leave,
		LogLength:   state.LogLength,
		Enqueue:     newWireEntry(name, change.Enqueue),
		Dequeue:     newWireEntry(name, change.Dequeue),
	}
	if change.Data != nil && !change.Delete {
		wire.Keep = new(milliseconds(change.Keep))
		if change.Keep == state.Forever {
			*wire.Keep = -1
		}
	}
	if run := change.Enter; run != nil {
		wire.Enter = &wireLease{ID: run.ID, Length: milliseconds(s.lease)}
		if run.Guard != (pid.Identity{}) {
			holder, _ := json.Marshal(run) // Strings and integers always encode.
			wire.Enter.Holder = string(holder)
		}
	}
	for _, event := range change.Events {
		wire.Events = append(wire.Events, wireEvent{event.Log, event.Row, string(event.Data)})
	}
	keys := []string{base.Place}
	if wire.Enqueue != nil || wire.Dequeue != nil {
		keys = append(keys, s.layout.dueIndex())
	}
	encoded, _ := json.Marshal(wire)
	return &commit{change: change, request: script(commitScript, keys, string(encoded), string(change.Data), s.layout.goneChannels())}
}

// send delivers commits and fills in their outcomes.
func (s *Store) send(commits ...*commit) error {
	requests := make([]*request, len(commits))
	for i, c := range commits {
		requests[i] = c.request
		for _, leaving := range s.ownLeases(c.request.key, c.change.Leave) {
			leaving.leaving.Add(1)
			defer leaving.leaving.Add(-1)
		}
	}
	if err := s.exchange(s.maxWait(), requests...); err != nil {
		return err
	}
	for _, c := range commits {
		if err := s.conclude(c); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) conclude(c *commit) error {
	key := c.request.key
	fields, err := c.request.strings()
	if err != nil {
		return err
	} else if len(fields) < 2 {
		return errStrangeReply
	}
	c.status = fields[0]
	if c.status == statusForgotten && c.request.inDoubt {
		return fmt.Errorf("%w: the reply to a change of %s was lost, and it is too late to ask again", state.ErrUnavailable, key)
	}
	if c.status != statusApplied {
		return nil
	}
	for _, left := range s.ownLeases(key, c.change.Leave) {
		left.end()
	}
	if c.change.Enter == nil {
		return nil
	}
	if fields[1] == "" {
		// The slot may be another's by now, so the caller must not start.
		return fmt.Errorf("%w: the lease on %s ran out before Redis could confirm it", state.ErrUnavailable, key)
	}
	c.presence = s.hold(leaseName{key, c.change.Enter.ID}, c.request.sentAt)
	return nil
}
