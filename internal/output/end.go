package output

import (
	"context"

	"guard/internal/state"
)

// ReadEnd reads the last size bytes of an output. A job's log on files has no cap, so the end
// is found by steps that double and then halve, and not by reading all that comes before it.
func ReadEnd(ctx context.Context, store state.Outputs, output state.Output, size int64) (end []byte, err error) {
	// The output is at least length bytes long, and when the search stops, at most size more.
	var length int64
	for step, growing := size, true; step >= size; {
		data, start, err := store.ReadOutput(ctx, output, length+step)
		if err != nil {
			return nil, err
		}
		if len(data) > 0 {
			length = start + int64(len(data))
		}
		growing = growing && len(data) > 0
		if growing {
			step *= 2
		} else {
			step /= 2
		}
	}
	// The bound is for a log that something still writes to.
	for offset := max(0, length-size); offset <= length+size; {
		data, start, err := store.ReadOutput(ctx, output, offset)
		if err != nil {
			return nil, err
		} else if len(data) == 0 {
			break
		}
		end, offset = append(end, data...), start+int64(len(data))
	}
	return end[max(0, int64(len(end))-size):], nil
}
