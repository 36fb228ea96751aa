// Package inspect answers every question about keys, runs and jobs. It changes nothing, and prints nothing.
package inspect

import (
	"context"
	"errors"

	"guard/internal/keys"
	"guard/internal/text"
)

// Selection is the keys that an argument names: one key, or those that fit a pattern. With neither, it is all keys.
type Selection struct {
	Overview     Overview
	Key, Pattern string
}

// Select takes an argument with a "*" for a pattern, unless a key has exactly that name.
func Select(ctx context.Context, overview Overview, argument string) (Selection, error) {
	if !text.IsPattern(argument) {
		return Selection{Overview: overview, Key: argument}, nil
	}
	_, err := overview.Key(ctx, argument)
	if errors.Is(err, keys.ErrNoKey) {
		return Selection{Overview: overview, Pattern: argument}, nil
	}
	return Selection{Overview: overview, Key: argument}, err
}

// Has reports whether a key is one of those selected.
func (s Selection) Has(key string) bool {
	if s.Pattern != "" {
		return text.Matches(s.Pattern, key)
	}
	return s.Key == "" || s.Key == key
}

// Each gives the status of each key, in no order. A key or a pattern that names nothing is
// keys.ErrNoKey, so that a mistyped name cannot pass for healthy keys.
func (s Selection) Each(ctx context.Context, visit func(KeyStatus) error) error {
	if s.Key != "" {
		detail, err := s.Overview.Key(ctx, s.Key)
		if err != nil {
			return err
		}
		return visit(detail.KeyStatus)
	}
	found := s.Pattern == ""
	err := s.Overview.Each(ctx, func(status KeyStatus) error {
		if !s.Has(status.Record.Key) {
			return nil
		}
		found = true
		return visit(status)
	})
	if err == nil && !found {
		return keys.ErrNoKey
	}
	return err
}

// Names lists the keys of a pattern, which may be none. A single key is its own name, whether or not it exists.
func (s Selection) Names(ctx context.Context) (names []string, err error) {
	if s.Key != "" {
		return []string{s.Key}, nil
	}
	err = s.Each(ctx, func(status KeyStatus) error {
		names = append(names, status.Record.Key)
		return nil
	})
	return names, ignoreNoKey(err)
}
