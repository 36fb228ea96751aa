package redisstore

import (
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

func wantUpdateOutage(t *testing.T, s *Store, text string) {
	t.Helper()
	_, err := state.UpdateOne(t.Context(), s, k, increment)
	wantOutage(t, err, text)
}

func TestSilenceIsGivenUpWithinTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := open(t, "redis://unused.invalid", longLease), time.Now()
		err := s.retry(t.Context(), s.maxWait(), func(silence func() time.Duration) error {
			time.Sleep(silence())
			return errSilent
		})
		if wantOutage(t, err, "no answer"); time.Since(began) > 2*time.Second {
			t.Errorf("noticing took %v of fake time", time.Since(began))
		}
	})
}

func TestStoppedServer(t *testing.T) {
	slow(t)
	t.Parallel()
	server := newServer(t)
	connected := open(t, server.URL(), longLease)
	update(t, connected, increment)
	server.Stop()
	wantUpdateOutage(t, open(t, server.URL(), longLease), "connection refused")
	wantUpdateOutage(t, open(t, "unix://"+server.Socket(), longLease), "no such file")
	wantUpdateOutage(t, connected, server.Address())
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

	// This would hang if it waited for the server.
	idle.Close()
	wantUpdateOutage(t, open(t, server.URL(), longLease), "no answer")
	wantUpdateOutage(t, connected, "no answer")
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
			wantUpdateOutage(t, s, said)
			wantCount(t, s, 0)
		})
	}
}

func TestClusterThatIsDown(t *testing.T) {
	slow(t)
	t.Parallel()
	node := redistest.NewServer(t, redistest.Options{Config: []string{"cluster-enabled yes"}})
	wantUpdateOutage(t, open(t, node.URL(), longLease), "CLUSTERDOWN")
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
	wantUpdateOutage(t, open(t, server.URL(), longLease), "LOADING")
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
	const records = 4 * readsAtOnce
	server := redistest.NewServer(t, redistest.Options{Persist: true, Config: []string{"appendfsync no"}})
	addForeignKeys(t, server, 50_000)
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

func addForeignKeys(t *testing.T, server *redistest.Server, count int) {
	t.Helper()
	do(t, server, "EVAL", "for i = 1, tonumber(ARGV[1]) do redis.call('SET', 'theirs:' .. i, '') end return 0", "0", strconv.Itoa(count))
}

func TestListingBesideForeignKeysTakesFewRoundTrips(t *testing.T) {
	t.Parallel()
	server, proxy := newProxied(t)
	addForeignKeys(t, server, 100_000)
	fill(t, open(t, server.URL(), longLease), 30)
	wantListed(t, open(t, proxy.URL(), longLease), 30, func() {})
	if trips := proxy.RoundTrips(); trips > 20 {
		t.Errorf("the listing took %d round trips", trips)
	}
}

func TestSlowUploadIsNoOutageAndHoldsUpNothingElse(t *testing.T) {
	slow(t)
	t.Parallel()
	_, proxy := newProxied(t)
	s := open(t, proxy.URL(), shortLease)
	_, presence := enter(t, s)
	proxy.Throttle(125_000)
	large := fmt.Appendf(nil, `{"n":7,"input":%q}`, strings.Repeat("x", 300_000))
	// Each upload takes longer than the lease.
	must(t, s.AppendOutput(t.Context(), state.Output{Ref: k}, state.Chunk{Writer: "w", Data: large}))
	update(t, s, always(state.Change{Data: large, Keep: time.Hour}))
	awaitRenewal(t, presence, 0)
	wantCount(t, s, 7)
}

func TestUploadThatTheOtherEndTakesCountsAsLife(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	sender := &socket{Conn: conn}
	defer sender.Close()
	receiver, err := listener.Accept()
	must(t, err)
	defer receiver.Close()

	idle := sender.progress()
	const size = 32 << 20
	go func() { _, _ = sender.Write(make([]byte, size)) }()
	await(t, "bytes wait to be taken", func() bool { return sender.progress() != idle })
	waiting := sender.progress()
	_, err = io.CopyN(io.Discard, receiver, size)
	must(t, err)
	await(t, "their going shows", func() bool { return sender.progress() != waiting })
}
