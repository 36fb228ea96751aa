package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"guard/internal/text"
)

// jsonArray streams an array, an element to a line.
type jsonArray[T any] struct {
	*screen
	begun bool
}

func (a *jsonArray[T]) add(elements ...T) error {
	for _, element := range elements {
		data, err := json.Marshal(element)
		if err != nil {
			return err
		}
		separator := ",\n"
		if !a.begun {
			separator, a.begun = "[\n", true
		}
		a.print(separator, harmlessJSON(data))
	}
	return nil
}

func (a *jsonArray[T]) finish() error {
	if a.begun {
		a.print("\n]\n")
	} else {
		a.print("[]\n")
	}
	return a.Flush()
}

// harmlessJSON escapes the control characters beyond ASCII's first 32, which encoding/json lets through to a terminal.
func harmlessJSON(data []byte) string {
	var out strings.Builder
	out.Grow(len(data))
	for _, r := range string(data) {
		if r > '~' && text.Escape(string(r)) != string(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// jsonTime is RFC 3339 with a fraction, or null for no time.
func jsonTime(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Format("2006-01-02T15:04:05.000000Z07:00"))
}

// orNull is null for an empty string, or for zero.
func orNull[T ~string | ~int | ~int64](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
