package redisstore

import (
	"context"
	"errors"
	"os"

	"guard/internal/state"
)

// outputPage is part of the stored format: an offset divided by it names a field.
const outputPage = 32 << 10

// outputFields tells how the names of an output's fields start: those of its pages, and of its writers.
func outputFields(name string) (pages, writers string) {
	if name == "" {
		return "output:", "writer:"
	}
	return "output-" + name + ":", "writer-" + name + ":"
}

// AppendOutput implements state.Outputs.
func (s *Store) AppendOutput(ctx context.Context, output state.Output, chunk state.Chunk) error {
	pages, writers := outputFields(output.Name)
	_, err := s.call(ctx, script(appendOutputScript, []string{s.layout.record(output.Ref)},
		pages, decimal(outputPage), decimal(state.OutputCap), writers+chunk.Writer, decimal(chunk.Offset), string(chunk.Data)))
	return err
}

// ReadOutput implements state.Outputs.
func (s *Store) ReadOutput(ctx context.Context, output state.Output, offset int64) (data []byte, start int64, err error) {
	pages, _ := outputFields(output.Name)
	fields, err := s.call(ctx, script(readOutputScript, []string{s.layout.record(output.Ref)}, pages, decimal(outputPage), decimal(offset)))
	if err != nil {
		return nil, 0, err
	} else if len(fields) != 2 {
		return nil, 0, errStrangeReply
	}
	numbers, err := integers(fields[0])
	if err != nil {
		return nil, 0, err
	}
	return []byte(fields[1]), numbers[0], nil
}

// OpenOutput implements state.Outputs.
func (s *Store) OpenOutput(state.Output) (*os.File, error) { return nil, errors.ErrUnsupported }
