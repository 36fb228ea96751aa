package redisstore

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

// openByName reaches a port through a name that only lookUp knows.
func openByName(t *testing.T, port int, lookUp func() []string) *Store {
	t.Helper()
	s := open(t, "redis://db.invalid:"+strconv.Itoa(port), longLease)
	s.router.links.lookUp = func(ctx context.Context, _ string) ([]string, error) { return lookUp(), ctx.Err() }
	return s
}

func TestNameWithSilentAddressesBeforeAHealthyOne(t *testing.T) {
	slow(t)
	t.Parallel()
	server := newServer(t)
	silent := []string{"127.0.0.2", "127.0.0.3", "127.0.0.4"}
	for _, ip := range silent {
		listener, err := net.Listen("tcp", net.JoinHostPort(ip, strconv.Itoa(server.Port)))
		if err != nil {
			t.Skipf("this system has only one loopback address: %v", err)
		}
		t.Cleanup(func() { _ = listener.Close() })
	}
	update(t, openByName(t, server.Port, func() []string { return slices.Concat(silent, []string{"127.0.0.1"}) }), increment)
	wantUpdateOutage(t, openByName(t, server.Port, func() []string { return silent }), "no answer")
}

func TestLookupMayTakeLongerThanAnOutageTakesToNotice(t *testing.T) {
	slow(t)
	t.Parallel()
	_, proxy := newProxied(t)
	proxy.Delay(2 * shortestAttempt)
	_, port, _ := net.SplitHostPort(proxy.Address())
	number, _ := strconv.Atoi(port)
	wantCount(t, openByName(t, number, func() []string {
		time.Sleep(noticeWithin) // The first nameserver is silent.
		return []string{"127.0.0.1"}
	}), 0)
}

func TestCertificateForTheURLsNameServesForAnnouncedAddresses(t *testing.T) {
	slow(t)
	t.Parallel()
	options := redistest.Options{TLS: redistest.NewAuthorityFor(t, "localhost"), Config: steady.Config}
	for _, url := range []string{redistest.NewCluster(t, options).URL(), redistest.NewSentinelSet(t, redistest.Options{TLS: options.TLS}).URL()} {
		wantMistake(t, try(t, Options{URL: url}), "certificate")
		s := open(t, strings.Replace(url, "127.0.0.1", "localhost", 1), longLease)
		fill(t, s, 12)
		wantListed(t, s, 12, func() {})
	}
}

func fill(t *testing.T, s *Store, records int) {
	t.Helper()
	for i := range records {
		_, err := state.UpdateOne(t.Context(), s, state.Ref{Kind: state.Keys, Name: strconv.Itoa(i)}, increment)
		must(t, err)
	}
}

// wantListed calls meanwhile after each record.
func wantListed(t *testing.T, s *Store, want int, meanwhile func()) {
	t.Helper()
	listed := 0
	must(t, s.Each(t.Context(), state.Keys, func(snapshot state.Snapshot) error {
		listed++
		meanwhile()
		return snapshot.Err
	}))
	if listed != want {
		t.Errorf("%d records were listed, want %d", listed, want)
	}
}

func TestListingFindsKeysOnAMasterWithNoSlots(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := redistest.NewCluster(t, steady)
	must(t, cluster.AddMaster())
	url := asGuard(t, cluster.URL(), cluster.Nodes...)
	fill(t, open(t, url, longLease), 12)
	_, err := cluster.MigrateTo("guard:keys:{0}", 3)
	must(t, err)
	wantListed(t, open(t, url, longLease), 12, func() {})
	wantListed(t, open(t, cluster.Nodes[3].URL(), longLease), 12, func() {})

	for _, node := range cluster.Nodes {
		do(t, node, "ACL", "SETUSER", "guard", "-cluster", "+cluster|slots")
	}
	wantListed(t, open(t, url, longLease), 11, func() {})
}

func TestListingFindsKeysThatMoveBehindIt(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := redistest.NewCluster(t, steady)
	s := open(t, cluster.URL(), longLease)
	fill(t, s, 12)
	first := slices.Index(cluster.Nodes, slices.MinFunc(cluster.Nodes, func(a, b *redistest.Server) int { return a.Port - b.Port }))
	wantListed(t, s, 12, func() {
		for i := range 12 {
			key := "guard:keys:{" + strconv.Itoa(i) + "}"
			if _, owner, _ := cluster.Locate(key); owner != first {
				finish, err := cluster.MigrateTo(key, first)
				must(t, err)
				must(t, finish())
			}
		}
	})
}

// monitor starts a sentinel's watch over a server, under a name of its own, with too high a quorum to fail over.
func monitor(t *testing.T, sentinel, server *redistest.Server, name string) {
	t.Helper()
	do(t, sentinel, "SENTINEL", "MONITOR", name, "127.0.0.1", strconv.Itoa(server.Port), "9")
}

func TestSentinelThatIsWrongAboutTheMaster(t *testing.T) {
	slow(t)
	t.Parallel()
	set := redistest.NewSentinelSet(t, redistest.Options{})
	sentinel := set.Sentinels[0]

	demoted := redistest.NewServer(t, redistest.Options{Config: []string{"replica-read-only no"}})
	monitor(t, sentinel, demoted, "demoted")
	url := sentinel.URL() + "?master_set=demoted"
	connected := open(t, url, longLease)
	update(t, connected, increment)
	do(t, demoted, "REPLICAOF", "127.0.0.1", strconv.Itoa(newServer(t).Port))
	wantUpdateOutage(t, connected, "it is a replica")
	wantUpdateOutage(t, open(t, url, longLease), "it is a replica")

	// The first sentinel has missed a failover, and the server that it names still takes itself for the master.
	must(t, set.Switchover())
	deposed := newServer(t)
	do(t, sentinel, "SENTINEL", "REMOVE", redistest.MasterSet)
	monitor(t, sentinel, deposed, redistest.MasterSet)
	must(t, try(t, Options{URL: set.URL()}))
	wantCount(t, open(t, set.Master.URL(), longLease), 1)
}

// hangUpOnHello stands for a proxy that, like twemproxy, closes a connection on a command that it does not know.
func hangUpOnHello(t *testing.T, server *redistest.Server) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		upstream, err := net.Dial("tcp", server.Address())
		if err != nil {
			return
		}
		defer func() { _ = upstream.Close() }()
		go func() { _, _ = io.Copy(client, upstream) }()
		for buffer := make([]byte, 4096); ; {
			n, err := client.Read(buffer)
			if err != nil || bytes.Contains(buffer[:n], []byte("HELLO")) {
				return
			}
			_, _ = upstream.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return "redis://" + listener.Addr().String()
}

func TestServerWithNoHelloIsAMistake(t *testing.T) {
	slow(t)
	t.Parallel()
	old := redistest.NewServer(t, redistest.Options{Config: []string{`rename-command HELLO ""`}})
	for _, url := range []string{
		old.URL(), hangUpOnHello(t, newServer(t)), hangUpOnHello(t, redistest.NewServer(t, redistest.Options{Password: secret})),
	} {
		wantMistake(t, try(t, Options{URL: url}), "HELLO")
		wantMistake(t, open(t, url, longLease).Each(t.Context(), state.Keys, nil), "HELLO")
	}
	// A proxy that hangs up on everything has lost its server.
	_, proxy := newProxied(t)
	proxy.Cut()
	wantUpdateOutage(t, open(t, proxy.URL(), longLease), "closed")
}

func TestMissingPermissionInAScriptIsExplained(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	url := asGuard(t, server.URL(), server)
	do(t, server, "ACL", "SETUSER", "guard", "-hincrby")
	err := try(t, Options{URL: url})
	wantMistake(t, err, "the ACL that guard's manual lists")
	// Up to 7.0, a server does not say which command it refused. Valkey, which does, also calls itself 7.
	if server.MajorVersion() >= 8 || !strings.Contains(err.Error(), "ACL LOG") {
		wantMistake(t, err, "'hincrby' command: give")
	}
}
