package redisstore

import (
	"testing"

	"guard/internal/state"
	"guard/internal/state/statetest"
	"guard/internal/testkit/redistest"
)

// conform gives each scenario a prefix of its own, full of what a pattern or a hash tag would misread.
func conform(t *testing.T, url string) {
	statetest.Run(t, func(t *testing.T) func() state.Store {
		place := redistest.WithOption(url, "prefix", `{a}*[b]?\ `+state.NewRunID())
		return func() state.Store { return open(t, place, longLease) }
	})
}

func TestConformanceStandalone(t *testing.T) {
	t.Parallel()
	conform(t, newServer(t).URL())
}

func TestConformanceSentinel(t *testing.T) {
	t.Parallel()
	conform(t, redistest.NewSentinelSet(t, redistest.Options{Password: secret, TLS: redistest.NewAuthority(t)}).URL())
}

func TestConformanceCluster(t *testing.T) {
	t.Parallel()
	// Nodes that are slow to accuse each other stay up on a busy machine.
	options := redistest.Options{Password: secret, TLS: redistest.NewAuthority(t), Config: []string{"cluster-node-timeout 15000"}}
	conform(t, redistest.NewCluster(t, options).URL())
}
