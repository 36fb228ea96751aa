package memstore

import (
	"testing"

	"guard/internal/state"
	"guard/internal/state/statetest"
)

// The suite wants a descriptor from a store on this machine, so only the shared one can pass it.
func TestContract(t *testing.T) {
	t.Parallel()
	statetest.Run(t, func(*testing.T) func() state.Store {
		store := NewShared()
		return func() state.Store { return store }
	})
}
