package redisstore

import (
	"net"
	"strconv"
	"testing"
	"time"

	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

// wantPromptOutage allows the promised two seconds.
func wantPromptOutage(t *testing.T, s *Store, text string) {
	t.Helper()
	started := time.Now()
	_, err := state.UpdateOne(t.Context(), s, k, increment)
	wantOutage(t, err, text)
	if took := time.Since(started); took > 2*time.Second {
		t.Errorf("noticing took %v", took)
	}
}

func TestStoppedServer(t *testing.T) {
	slow(t)
	t.Parallel()
	server := newServer(t)
	connected := open(t, server.URL(), longLease)
	update(t, connected, increment)
	server.Stop()
	wantPromptOutage(t, open(t, server.URL(), longLease), "connection refused")
	wantPromptOutage(t, open(t, "unix://"+server.Socket(), longLease), "no such file")
	wantPromptOutage(t, connected, server.Address())
	must(t, server.Restart())
	update(t, connected, increment)
}

func TestFrozenServer(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t, redistest.Options{TLS: redistest.NewAuthority(t)})
	connected, idle := open(t, server.URL(), longLease), open(t, server.URL(), longLease)
	update(t, connected, increment)
	enter(t, idle)
	server.Freeze()

	started := time.Now()
	if idle.Close(); time.Since(started) > 500*time.Millisecond {
		t.Errorf("Close took %v", time.Since(started))
	}
	wantPromptOutage(t, open(t, server.URL(), longLease), "no answer")
	wantPromptOutage(t, connected, "no answer")
	server.Thaw()
	wantCount(t, connected, 2)
}

func TestServerThatRefusesWrites(t *testing.T) {
	slow(t)
	t.Parallel()
	for said, command := range map[string][]string{
		"OOM":        {"CONFIG", "SET", "maxmemory", "1"},
		"NOREPLICAS": {"CONFIG", "SET", "min-replicas-to-write", "1"},
		"READONLY":   {"REPLICAOF", "127.0.0.1", strconv.Itoa(newServer(t).Port)},
	} {
		t.Run(said, func(t *testing.T) {
			t.Parallel()
			server := newServer(t)
			if said == "NOREPLICAS" && server.MajorVersion() < 7 {
				t.Skip("before Redis 7, scripts ignore min-replicas-to-write")
			}
			do(t, server, command...)
			s := open(t, server.URL(), longLease)
			wantPromptOutage(t, s, said)
			wantCount(t, s, 0)
		})
	}
}

func TestClusterThatIsDown(t *testing.T) {
	slow(t)
	t.Parallel()
	node := redistest.NewServer(t, redistest.Options{Config: []string{"cluster-enabled yes"}})
	wantPromptOutage(t, open(t, node.URL(), longLease), "CLUSTERDOWN")
}

func TestServerThatIsLoading(t *testing.T) {
	slow(t)
	t.Parallel()
	if newServer(t).MajorVersion() < 7 {
		t.Skip("before Redis 7, a server cannot be made to answer often while it loads")
	}
	server := redistest.NewServer(t, redistest.Options{Config: []string{
		"enable-debug-command yes", "key-load-delay 2000", "loading-process-events-interval-bytes 1024", "rdbcompression no",
	}})
	do(t, server, "DEBUG", "POPULATE", "5000", "filler", "1024")
	go func() { _, _ = server.Do("DEBUG", "RELOAD") }()
	await(t, "the server is loading", func() bool {
		_, err := server.Do("EXISTS", kKey)
		return serverSaid(err, "LOADING")
	})
	wantPromptOutage(t, open(t, server.URL(), longLease), "LOADING")
}

func TestHolderOutlastsAFullServer(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	s := open(t, server.URL(), shortLease)
	run, presence := enter(t, s)
	do(t, server, "CONFIG", "SET", "maxmemory", "1")
	awaitRenewal(t, presence, 0)
	leave(t, s, run)
	if read(t, s).Present(run) {
		t.Error("the run could not leave")
	}
}

func TestHolderRidesOutARestart(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t, redistest.Options{Persist: true})
	s := open(t, server.URL(), longLease)
	run, _ := enter(t, s)
	server.Kill()
	updated := make(chan error)
	go func() {
		_, err := state.UpdateOne(t.Context(), s, k, increment)
		updated <- err
	}()
	// A caller with no presence would give up well within this outage.
	time.Sleep(2 * noticeWithin)
	must(t, server.Restart())
	must(t, receive(t, "the update", updated))
	wantCount(t, s, 2)
	if !read(t, s).Present(run) {
		t.Error("the lease did not survive")
	}
}

func TestUnknownHostIsAMistakeUntilItHasWorked(t *testing.T) {
	t.Parallel()
	s := open(t, newServer(t).URL(), longLease)
	lookUp := func(func() time.Duration) error {
		return &fault{"db:6379", &net.DNSError{Err: "no such host", IsNotFound: true}}
	}
	wantMistake(t, s.retry(t.Context(), 0, lookUp), "Redis at db:6379: no such host")
	update(t, s, increment)
	wantOutage(t, s.retry(t.Context(), 0, lookUp), "no such host")
}

func TestForeignKeyIsReported(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	do(t, server, "SET", kKey, "theirs")
	s := open(t, server.URL(), longLease)
	_, err := state.UpdateOne(t.Context(), s, k, increment)
	wantMistake(t, err, kKey)
	if deleted, err := s.UpdateAll(t.Context(), state.Keys, always(state.Change{Delete: true})); deleted != 0 || err != nil {
		t.Errorf("UpdateAll = %d, %v", deleted, err)
	}
	var reported error
	must(t, s.Each(t.Context(), state.Keys, func(snapshot state.Snapshot) error {
		reported = snapshot.Err
		return nil
	}))
	wantMistake(t, reported, kKey)
}

func TestScanMissesNothingAcrossARestart(t *testing.T) {
	slow(t)
	t.Parallel()
	const records = 1000
	server := redistest.NewServer(t, redistest.Options{Persist: true, Config: []string{"appendfsync no"}})
	s := open(t, server.URL(), longLease)
	for n := range records {
		_, err := state.UpdateOne(t.Context(), s, state.Ref{Kind: state.Keys, Name: strconv.Itoa(n)}, increment)
		must(t, err)
	}
	visits := 0
	must(t, s.Each(t.Context(), state.Keys, func(state.Snapshot) error {
		if visits++; visits != records/2 {
			return nil
		}
		server.Stop()
		return server.Restart()
	}))
	if visits != records {
		t.Errorf("the scan met %d of %d records", visits, records)
	}
}
