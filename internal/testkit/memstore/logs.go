package memstore

import (
	"context"
	"slices"
	"time"

	"guard/internal/state"
)

func (r *record) log(events []state.Event) {
	for _, event := range events {
		if event.Tally != "" {
			r.tallies[event.Tally]++
		}
		event.Tally, event.Count = "", 0
		log := r.logs[event.Log]
		if event.Row == "" || len(log) == 0 || log[len(log)-1].Row != event.Row {
			log = append(log, event)
		}
		log[len(log)-1].Count++
		log[len(log)-1].LastAt = time.Now().Round(0)
		r.logs[event.Log] = log[max(0, len(log)-state.LogLength):]
	}
}

// Events implements state.Logs.
func (s *Store) Events(ctx context.Context, ref state.Ref, log state.EventLog) (events []state.Event, err error) {
	err = s.locked(ctx, func() { events = slices.Clone(s.record(ref).logs[log]) })
	return events, err
}

type output struct {
	// tail is what is kept, and start its place in the whole.
	tail  []byte
	start int64
	// writer sent the latest chunk, and its first byte has the place writerStart.
	writer      string
	writerStart int64
}

func (o *output) add(chunk state.Chunk) {
	end := o.start + int64(len(o.tail))
	if chunk.Writer != o.writer {
		o.writer, o.writerStart = chunk.Writer, end
	}
	if at := o.writerStart + chunk.Offset; at > end {
		o.tail, o.start = slices.Clone(chunk.Data), at
	} else {
		o.tail = append(o.tail, chunk.Data[min(end-at, int64(len(chunk.Data))):]...)
	}
	excess := max(0, len(o.tail)-state.OutputCap)
	o.tail, o.start = o.tail[excess:], o.start+int64(excess)
}

// AppendOutput implements state.Outputs.
func (s *Store) AppendOutput(ctx context.Context, to state.Output, chunk state.Chunk) error {
	return s.locked(ctx, func() {
		r := s.record(to.Ref)
		if r.data == nil {
			return
		}
		if r.outputs[to.Name] == nil {
			r.outputs[to.Name] = &output{}
		}
		r.outputs[to.Name].add(chunk)
	})
}

// ReadOutput implements state.Outputs.
func (s *Store) ReadOutput(ctx context.Context, from state.Output, offset int64) (data []byte, start int64, err error) {
	start = offset
	err = s.locked(ctx, func() {
		if o := s.record(from.Ref).outputs[from.Name]; o != nil {
			start = max(offset, o.start)
			data = slices.Clone(o.tail[min(start-o.start, int64(len(o.tail))):])
		}
	})
	return data, start, err
}
