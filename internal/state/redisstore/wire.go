package redisstore

import (
	"encoding/json"

	"guard/internal/state"
)

// wireCommit is what commit.lua takes. Times and lengths are milliseconds.
type wireCommit struct {
	// Token becomes the records' revision. Being random, it cannot recur after a deletion as a counter would.
	Token string `json:"token"`
	// Conditional asks that no record, changed or not, has a new revision.
	Conditional bool         `json:"conditional"`
	Deadline    int64        `json:"deadline"`
	ReceiptEnd  int64        `json:"receipt_end"`
	LogLength   int          `json:"log_length"`
	Changes     []wireChange `json:"changes"`
	// Indexes has an edit for each key after the records.
	Indexes []indexEdit `json:"indexes,omitempty"`
	Turn    *wireTurn   `json:"turn,omitempty"`
}

type wireChange struct {
	Revision    string `json:"revision"`
	Conditional bool   `json:"conditional"`
	// Keep is set when there is data, and is negative for ever.
	Keep     *int64      `json:"keep,omitempty"`
	Delete   bool        `json:"delete,omitempty"`
	SetAside bool        `json:"set_aside,omitempty"`
	Urgent   bool        `json:"urgent,omitempty"`
	Enter    *wireLease  `json:"enter,omitempty"`
	Leave    []string    `json:"leave,omitempty"`
	Events   []wireEvent `json:"events,omitempty"`
	TakeOver []string    `json:"take_over,omitempty"`
	// Drop is how the names of the fields to delete start.
	Drop []string `json:"drop,omitempty"`
}

type wireLease struct {
	ID     string `json:"id"`
	Length int64  `json:"length"`
	Holder string `json:"holder"`
	Note   string `json:"note,omitempty"`
}

type wireEvent struct {
	Log   state.EventLog `json:"log"`
	Row   string         `json:"row"`
	Tally string         `json:"tally,omitempty"`
	Data  string         `json:"data"`
}

func (s *Store) newWireChange(revision string, change state.Change) wireChange {
	wire := wireChange{
		Revision:    revision,
		Conditional: isConditional(change),
		Delete:      change.Delete,
		SetAside:    change.SetAside,
		Urgent:      change.Urgent,
		Leave:       change.Leave,
		TakeOver:    change.TakeOver,
	}
	if change.Data != nil && !change.Delete {
		wire.Keep = new(milliseconds(change.Keep))
		if change.Keep == state.Forever {
			*wire.Keep = -1
		}
	}
	if run := change.Enter; run != nil {
		wire.Enter = &wireLease{ID: run.ID, Length: milliseconds(s.leaseFor(*run)), Note: string(run.Note)}
		if isHolder(*run) {
			holder, _ := json.Marshal(run) // Strings and integers always encode.
			wire.Enter.Holder = string(holder)
		}
	}
	for _, name := range change.DropOutputs {
		pages, writers := outputFields(name)
		wire.Drop = append(wire.Drop, pages, writers)
	}
	for _, event := range change.Events {
		wire.Events = append(wire.Events, wireEvent{event.Log, event.Row, event.Tally, string(event.Data)})
	}
	return wire
}
