package state

import (
	"context"
	"os"
)

// OutputCap is how much of the end of an output AppendOutput keeps, at least. No chunk is longer.
const OutputCap = 1 << 20

// Output names a stream of bytes that belongs to a record, and goes with it. Only its writer's user can read it.
type Output struct {
	Ref
	// Name holds only lower-case letters, digits and dashes. It is empty for a job's log.
	Name string
}

// Chunk is a piece of what one writer has to add to an output.
type Chunk struct {
	// Writer is an id that tells this writer's offsets from those of an earlier attempt at a job.
	// A writer sends its chunks one at a time, and through one Store.
	Writer string
	// Offset is the place of Data in all that the writer was given. A chunk that is sent again adds
	// nothing, and one that skips ahead drops all that came before it.
	Offset int64
	Data   []byte
}

// Outputs keeps what commands printed.
type Outputs interface {
	// AppendOutput adds to an output. It does nothing if the record is gone.
	AppendOutput(ctx context.Context, output Output, chunk Chunk) error
	// ReadOutput reads some output at or after offset, and nothing at its end.
	// Where only the tail was kept, start is beyond offset.
	ReadOutput(ctx context.Context, output Output, offset int64) (data []byte, start int64, err error)
	// OpenOutput opens an output as a file for reading and appending, which has no cap, and goes on being written after
	// guard has died. The record need not exist yet. An output is written either in this way or by AppendOutput, not both.
	// A store that has no files fails with errors.ErrUnsupported.
	OpenOutput(output Output) (*os.File, error)
}
