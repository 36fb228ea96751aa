package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
)

// Version is the format in which guard writes every record. Decode upgrades the older ones.
const Version = 3

// ErrDamaged marks a record that cannot be understood.
var ErrDamaged = errors.New("damaged")

// ErrNewer marks a record that only a later release can read.
var ErrNewer = errors.New("written by a newer guard")

// Document is a record's decoded form.
type Document interface {
	// FormatVersion is the value of the record's "version" field.
	FormatVersion() int
	// Validate rejects values that guard never writes.
	Validate() error
}

// Decode fills document from a snapshot, or fails with ErrDamaged or ErrNewer.
// The document keeps the version that was stored, though its fields are those of this one.
func Decode(snapshot Snapshot, document Document) error {
	if snapshot.Err != nil {
		return snapshot.Err
	}
	err := json.Unmarshal(snapshot.Data, document)
	if version := document.FormatVersion(); err == nil && 0 < version && version < Version {
		err = upgrade(snapshot.Data, document)
	}
	if version := document.FormatVersion(); err == nil && 0 < version && version <= Version {
		if err = document.Validate(); err == nil {
			return nil
		}
	}
	// A newer format may have changed any field but this one.
	var header struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(snapshot.Data, &header) == nil && header.Version > Version {
		return fmt.Errorf("%s was %w (format %d; this one reads up to %d): upgrade guard",
			snapshot.Place, ErrNewer, header.Version, Version)
	}
	if err == nil {
		err = errors.New("it has no format version")
	}
	return fmt.Errorf("%s is %w (%w)", snapshot.Place, ErrDamaged, err)
}

// idAlphabet leaves out the characters that are mistaken for others: i, l, o and u.
const idAlphabet = "0123456789abcdefghjkmnpqrstvwxyz"

// NewRunID returns 70 random bits, enough never to meet another run's.
func NewRunID() string { return NewID(14) }

// NewID returns a random id that is safe in a file name and easy to type.
func NewID(length int) string {
	id := make([]byte, length)
	for i := range id {
		id[i] = idAlphabet[rand.IntN(len(idAlphabet))]
	}
	return string(id)
}

// IDFrom spells bytes in the characters of an id, one for each.
func IDFrom(bytes []byte) string {
	id := make([]byte, len(bytes))
	for i, b := range bytes {
		id[i] = idAlphabet[int(b)%len(idAlphabet)]
	}
	return string(id)
}

// ValidID reports whether NewID could have made id.
func ValidID(id string) bool {
	return id != "" && len(id) <= 32 && strings.Trim(id, idAlphabet) == ""
}
