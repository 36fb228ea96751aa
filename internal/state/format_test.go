package state

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
)

type counter struct {
	Version int `json:"version"`
	Count   int `json:"count"`
}

func (c *counter) FormatVersion() int { return c.Version }

func (c *counter) Validate() error {
	if c.Count < 0 {
		return errors.New("its count is negative")
	}
	return nil
}

func TestDecodeTellsDamagedFromNewer(t *testing.T) {
	t.Parallel()
	for data, want := range map[string]error{
		`{"version":1,"count":2}`:               nil,
		`{"version":1,"added_later":true}`:      nil,
		``:                                      ErrDamaged,
		"\x00\x00\x00":                          ErrDamaged,
		`null`:                                  ErrDamaged,
		`[]`:                                    ErrDamaged,
		`{}`:                                    ErrDamaged,
		`{"version":1,"cou`:                     ErrDamaged,
		`{"version":1} trailing`:                ErrDamaged,
		`{"version":1,"count":"two"}`:           ErrDamaged,
		`{"version":1,"count":-1}`:              ErrDamaged,
		`{"version":2}`:                         nil,
		`{"version":99}`:                        ErrNewer,
		`{"count":{"new":"type"},"version":99}`: ErrNewer,
	} {
		err := Decode(Snapshot{Data: []byte(data), Place: "the/place"}, &counter{})
		if !errors.Is(err, want) || err != nil && !strings.Contains(err.Error(), "the/place") {
			t.Errorf("%q: got %v, want %v with the place", data, err, want)
		}
	}
}

func TestAnUnreadableRecordIsNotDamaged(t *testing.T) {
	t.Parallel()
	if err := Decode(Snapshot{Err: fs.ErrPermission}, &counter{}); !errors.Is(err, fs.ErrPermission) || errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyGeneratedIDsAreValid(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for range 1000 {
		id := NewRunID()
		if !ValidID(id) || seen[id] {
			t.Fatalf("%q is invalid or repeated", id)
		}
		seen[id] = true
	}
	for _, id := range []string{"", "..", "a/b", "a.bell", "ABC", "a\x00b", strings.Repeat("a", 33)} {
		if ValidID(id) {
			t.Errorf("%q passes for an id", id)
		}
	}
}
