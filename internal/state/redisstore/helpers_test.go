package redisstore

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

const (
	// longLease outlasts any test, so neither a renewal nor an expiry can stand in for what is tested.
	longLease  = 10 * time.Minute
	shortLease = 2 * time.Second
	eventually = 30 * time.Second

	secret = "s3cr3t@/#?%&+ :w0rd"
	// aCommit is in every commit, and in no other request.
	aCommit = `"token":`
	// kKey is the Redis key of the record k.
	kKey = "guard:keys:{k}"
)

var k = state.Ref{Kind: state.Keys, Name: "k"}

// TestMain runs more tests at once than there are cores, as most of them wait for a server.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8")
	m.Run()
}

func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test takes over a second")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newServer(t *testing.T) *redistest.Server {
	t.Helper()
	return redistest.NewServer(t, redistest.Options{})
}

func newProxied(t *testing.T) (*redistest.Server, *redistest.Proxy) {
	t.Helper()
	server := newServer(t)
	return server, redistest.NewProxy(t, server)
}

func do(t *testing.T, server *redistest.Server, words ...string) (number int64) {
	t.Helper()
	reply, err := server.Do(words...)
	must(t, err)
	number, _ = reply.AsInt64()
	return number
}

func open(t *testing.T, url string, lease time.Duration) *Store {
	t.Helper()
	s, err := New(Options{URL: url, Lease: lease})
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func always(change state.Change) state.Edit {
	return func(state.Snapshot) (state.Change, error) { return change, nil }
}

func countIn(snapshot state.Snapshot) (n int) {
	_, _ = fmt.Sscanf(string(snapshot.Data), `{"n":%d}`, &n)
	return n
}

// increment is an edit that shows how often it was applied.
func increment(snapshot state.Snapshot) (state.Change, error) {
	return state.Change{Data: fmt.Appendf(nil, `{"n":%d}`, countIn(snapshot)+1), Keep: time.Hour}, nil
}

func update(t *testing.T, s *Store, edit state.Edit) state.Presence {
	t.Helper()
	presence, err := state.UpdateOne(t.Context(), s, k, edit)
	must(t, err)
	return presence
}

func read(t *testing.T, s *Store) state.Snapshot {
	t.Helper()
	snapshot, err := s.Read(t.Context(), k)
	must(t, err)
	return snapshot
}

func wantCount(t *testing.T, s *Store, want int) {
	t.Helper()
	if got := countIn(read(t, s)); got != want {
		t.Fatalf("the record counts %d, want %d", got, want)
	}
}

// enter increments the record and holds it.
func enter(t *testing.T, s *Store) (state.Occupant, state.Presence) {
	t.Helper()
	run := state.Occupant{ID: state.NewRunID(), Guard: pid.Self()}
	return run, update(t, s, func(snapshot state.Snapshot) (state.Change, error) {
		change, err := increment(snapshot)
		change.Enter = &run
		return change, err
	})
}

func leave(t *testing.T, s *Store, run state.Occupant) {
	t.Helper()
	update(t, s, always(state.Change{Leave: []string{run.ID}}))
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	must(t, redistest.Await(what, done))
}

func receive[T any](t *testing.T, what string, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(eventually):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}

// awaitRenewal waits for the confirmation of a renewal that is sent after the call, or after that long.
func awaitRenewal(t *testing.T, presence state.Presence, after time.Duration) {
	t.Helper()
	l := presence.(*lease)
	since := l.store.uptime() + after
	await(t, "the lease is renewed", func() bool {
		wantHeld(t, presence)
		return time.Duration(l.confirmed.Load()) > since
	})
}

func wantHeld(t *testing.T, presence state.Presence) {
	t.Helper()
	if len(presence.Lost()) > 0 {
		t.Fatal("the lease was lost")
	}
}

// watch closes the channel when Watch returns.
func watch(t *testing.T, s *Store, run state.Occupant) <-chan struct{} {
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		s.Watch(t.Context(), k, run)
	}()
	return returned
}

func awaitChannels(t *testing.T, server *redistest.Server, want int) {
	t.Helper()
	await(t, fmt.Sprint(want, " channels have a subscriber"), func() bool {
		channels, err := server.Strings("PUBSUB", "CHANNELS", "guard:*")
		return err == nil && len(channels) == want
	})
}

func wantOutage(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, state.ErrUnavailable) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an outage that mentions %q", err, text)
	}
}

func wantMistake(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || errors.Is(err, state.ErrUnavailable) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want a mistake that mentions %q", err, text)
	}
	if strings.Contains(err.Error(), "s3cr3t") || strings.Contains(err.Error(), "w0rd") {
		t.Fatalf("the password shows in %q", err)
	}
}
