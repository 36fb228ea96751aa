//go:build linux

package main

import "guard/internal/testkit/redistest"

// durable is a server that guard accepts for jobs. No power is cut, so it need not sync.
func durable(config ...string) redistest.Options {
	return redistest.Options{Config: append([]string{"appendonly yes", "appendfsync no"}, config...)}
}

// startServers leaves it to the caller to close what it has started, even after an error.
func (r *round) startServers(closeLater func(func())) (err error) {
	switch r.store {
	case onFiles:
		return nil
	case onSentinel:
		r.topology, err = startSentinels(closeLater)
	case onCluster:
		r.topology, err = startCluster(closeLater)
	default:
		return r.startSingleServers(closeLater)
	}
	if err == nil {
		r.url, r.drillURL = r.topology.url, r.topology.url
	}
	return err
}

// startSingleServers starts one for the storm, behind a proxy, and one that is left in peace for the drills.
func (r *round) startSingleServers(closeLater func(func())) (err error) {
	if r.server, err = startServer(redistest.Options{Persist: true}, closeLater); err != nil {
		return err
	}
	if r.proxy, err = redistest.StartProxy(r.server); err != nil {
		return err
	}
	closeLater(r.proxy.Close)
	drillServer, err := startServer(durable(), closeLater)
	if err == nil {
		r.url, r.drillURL = r.proxy.URL(), drillServer.URL()
	}
	return err
}

func startServer(options redistest.Options, closeLater func(func())) (*redistest.Server, error) {
	server, err := redistest.StartServer(options)
	if err == nil {
		closeLater(server.Close)
	}
	return server, err
}
