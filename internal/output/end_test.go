package output

import (
	"bytes"
	"context"
	"testing"

	"guard/internal/state"
)

// keptTail is an output of which only the bytes from first on were kept, and that is read in small pieces.
type keptTail struct {
	state.Outputs
	data         []byte
	first, reads int64
}

func (k *keptTail) ReadOutput(_ context.Context, _ state.Output, offset int64) (data []byte, start int64, err error) {
	k.reads++
	start = max(offset, k.first)
	rest := k.data[min(start, int64(len(k.data))):]
	return rest[:min(len(rest), 7)], start, nil
}

func TestReadEndFindsTheEndInFewReads(t *testing.T) {
	t.Parallel()
	const size = 16
	data := make([]byte, 1<<20)
	for i := range data {
		data[i] = byte(i % 251)
	}
	lengths := []int64{1 << 20, 777_777}
	for length := range int64(300) {
		lengths = append(lengths, length)
	}
	for _, length := range lengths {
		for _, first := range []int64{0, length / 2, max(length-3, 0)} {
			store := &keptTail{data: data[:length], first: first}
			got, err := ReadEnd(t.Context(), store, state.Output{}, size)
			if want := data[max(first, length-size):length]; err != nil || !bytes.Equal(got, want) || store.reads > 50 {
				t.Errorf("bytes %d to %d: got %v and %v in %d reads, want %v", first, length, got, err, store.reads, want)
			}
		}
	}
}
