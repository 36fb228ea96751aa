package redisstore

import (
	"testing"

	"guard/internal/state"
	"guard/internal/state/statetest"
	"guard/internal/testkit/redistest"
)

// placesAt gives each scenario a prefix of its own, full of what a pattern or a hash tag would misread.
func placesAt(url string) func(*testing.T) func() state.Store {
	return func(t *testing.T) func() state.Store {
		place := redistest.WithOption(url, "prefix", `{a}*[b]?\ `+state.NewRunID())
		return func() state.Store { return open(t, place, longLease) }
	}
}

func TestConformanceStandalone(t *testing.T) {
	t.Parallel()
	statetest.Run(t, placesAt(newServer(t).URL()))
}

func TestConformanceSentinel(t *testing.T) {
	slow(t)
	t.Parallel()
	statetest.Run(t, placesAt(redistest.NewSentinelSet(t, redistest.Options{Password: secret, TLS: redistest.NewAuthority(t)}).URL()))
}

func TestConformanceCluster(t *testing.T) {
	slow(t)
	t.Parallel()
	// Nodes that are slow to accuse each other stay up on a busy machine.
	options := redistest.Options{Password: secret, TLS: redistest.NewAuthority(t), Config: []string{"cluster-node-timeout 15000"}}
	statetest.RunSingleRecord(t, placesAt(redistest.NewCluster(t, options).URL()))
}
