package output

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"guard/internal/state"
	"guard/internal/text"
)

// About is what a log keeps besides the output. It is as private as that, since arguments may be secret.
type About struct {
	Command text.Raw `json:"command"`
	Dir     text.Raw `json:"dir"`
}

// maxAboutCommand keeps an About within one output, whatever its bytes become in JSON.
const maxAboutCommand = 100_000

// Keep stores an About. Its Log is closed like any other.
func (a About) Keep(store state.Outputs, output state.Output) *Log {
	a.Command = a.Command[:min(len(a.Command), maxAboutCommand)]
	log := NewLog(store, output)
	_ = json.NewEncoder(log).Encode(a)
	return log
}

// ReadAbout fails if none was kept.
func ReadAbout(ctx context.Context, store state.Outputs, output state.Output) (about About, err error) {
	var data strings.Builder
	reader := Reader{Store: store, Output: output, Skipped: func(int64) {}}
	if err := reader.Copy(ctx, &data); err != nil {
		return about, err
	}
	err = json.Unmarshal([]byte(data.String()), &about)
	return about, err
}

// ErrNotWhole is an output of which a part is missing.
var ErrNotWhole = errors.New("it is no longer whole")

// CopyWhole writes an output of a known length, or nothing at all.
func CopyWhole(ctx context.Context, store state.Outputs, output state.Output, length int, to io.Writer) error {
	var data strings.Builder
	reader := Reader{Store: store, Output: output, Skipped: func(int64) {}}
	if err := reader.Copy(ctx, &data); err != nil {
		return err
	}
	if data.Len() != length {
		return fmt.Errorf("%w: %d of %d bytes are left", ErrNotWhole, data.Len(), length)
	}
	_, err := io.WriteString(to, data.String())
	return err
}
