package redisstore

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"guard/internal/state"
	"guard/internal/state/statetest"
	"guard/internal/testkit/redistest"
)

// try makes one change through a new store.
func try(t *testing.T, options Options) error {
	t.Helper()
	s, err := New(options)
	must(t, err)
	defer s.Close()
	_, err = state.UpdateOne(t.Context(), s, k, increment)
	return err
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t, redistest.Options{Password: secret, Config: []string{
		"user alice on >other ~guard:* +@all", "user bob on >other ~guard:* +@all -eval",
	}})
	bare := "redis://" + server.Address()
	as := func(user string) string { return "redis://" + user + "@" + server.Address() }

	must(t, try(t, Options{URL: server.URL(), Password: "the URL's wins"}))
	must(t, try(t, Options{URL: bare, Password: secret}))
	must(t, try(t, Options{URL: as("alice"), Password: "other"}))
	must(t, try(t, Options{URL: "unix://" + server.Socket(), Password: secret}))
	wantCount(t, open(t, server.URL(), longLease), 4)

	wantMistake(t, try(t, Options{URL: bare}), "GUARD_REDIS_PASSWORD")
	wantMistake(t, try(t, Options{URL: as(":s3cr3t")}), "WRONGPASS")
	wantMistake(t, try(t, Options{URL: as("s3cr3t")}), "WRONGPASS")
	wantMistake(t, try(t, Options{URL: as("bob:other")}), "NOPERM")
	wantMistake(t, try(t, Options{URL: as("alice:other") + "?prefix=theirs"}), "NOPERM")
	wantMistake(t, try(t, Options{URL: bare + "/99", Password: secret}), "DB index")
}

func TestServerThatQuotesThePassword(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t, redistest.Options{Config: []string{`rename-command AUTH ""`}})
	_, quoted := server.Do("AUTH", secret)
	if quoted == nil || !strings.Contains(quoted.Error(), secret) {
		t.Skipf("this server does not quote arguments: %v", quoted)
	}
	wantMistake(t, &fault{server.Address(), quoted}, "unknown command")
}

func TestPrefixesAndDatabasesAreApart(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	places := []string{"", "/1", "?prefix=guard:keys", "?prefix=g*", "?prefix=guard:keys:{k}"}
	for _, place := range places {
		must(t, try(t, Options{URL: server.URL() + place}))
	}
	for _, place := range places {
		var counts []int
		must(t, open(t, server.URL()+place, longLease).Each(t.Context(), state.Keys, func(snapshot state.Snapshot) error {
			counts = append(counts, countIn(snapshot))
			return nil
		}))
		if !slices.Equal(counts, []int{1}) {
			t.Errorf("%q holds %v, want only its own record", place, counts)
		}
	}
	if place := read(t, open(t, server.URL(), longLease)).Place; place != kKey || do(t, server, "EXISTS", place) != 1 {
		t.Errorf("the place is %q, want the Redis key %q", place, kKey)
	}
}

func TestTLS(t *testing.T) {
	slow(t)
	t.Parallel()
	authority, stranger := redistest.NewAuthority(t), redistest.NewAuthority(t)
	server := redistest.NewServer(t, redistest.Options{TLS: authority})
	must(t, try(t, Options{URL: server.URL()}))

	wantMistake(t, try(t, Options{URL: "rediss://" + server.Address()}), "certificate")
	wantMistake(t, try(t, Options{URL: redistest.WithOption("rediss://"+server.Address(), "ca_file", stranger.CAFile)}), "ca_file=")
	wantMistake(t, try(t, Options{URL: strings.Replace(server.URL(), "127.0.0.1", "localhost", 1)}), "localhost")
	wantMistake(t, try(t, Options{URL: "redis://" + server.Address()}), "write rediss://")
	wantMistake(t, try(t, Options{URL: "rediss://" + newServer(t).Address()}), "redis://")

	do(t, server, "CONFIG", "SET", "tls-auth-clients", "yes")
	wantMistake(t, try(t, Options{URL: server.URL()}), "certificate")
	identified := func(by *redistest.Authority) string {
		return redistest.WithOption(redistest.WithOption(server.URL(), "cert_file", by.CertFile), "key_file", by.KeyFile)
	}
	must(t, try(t, Options{URL: identified(authority)}))
	wantMistake(t, try(t, Options{URL: identified(stranger)}), "tls")
}

func TestAnotherKindOfServer(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	wantMistake(t, try(t, Options{URL: "redis://" + web.Listener.Addr().String()}), "Redis protocol")
}

func TestIndependentServersAreRefused(t *testing.T) {
	t.Parallel()
	wantMistake(t, try(t, Options{URL: newServer(t).URL() + "?addr=" + newServer(t).Address()}), "not in a cluster")
}

func TestNothingConnectsBeforeItMust(t *testing.T) {
	t.Parallel()
	_, proxy := newProxied(t)
	s := open(t, proxy.URL(), longLease)
	must(t, s.Sweep(t.Context(), state.Keys, increment))
	s.Close()
	if _, err := s.Read(t.Context(), k); err == nil || proxy.RoundTrips() != 0 {
		t.Errorf("after Close, Read = %v, with %d round trips", err, proxy.RoundTrips())
	}
}

// documentedACL is the rules that the manual gives for a user named guard.
func documentedACL(t *testing.T) []string {
	t.Helper()
	manual, err := os.ReadFile("../../../docs/redis.md")
	must(t, err)
	_, rest, found := strings.Cut(string(manual), "ACL SETUSER guard on '>PASSWORD'")
	if !found {
		t.Fatal("the manual has no ACL")
	}
	rules, _, _ := strings.Cut(rest, "```")
	return strings.Fields(strings.NewReplacer(`\`, "", "'", "").Replace(rules))
}

func asGuard(t *testing.T, address string, servers ...*redistest.Server) string {
	t.Helper()
	for _, server := range servers {
		do(t, server, append([]string{"ACL", "SETUSER", "guard", "on", ">" + secret}, documentedACL(t)...)...)
	}
	return strings.Replace(address, "://", "://"+url.UserPassword("guard", secret).String()+"@", 1)
}

func TestDocumentedACLIsEnough(t *testing.T) {
	slow(t)
	t.Parallel()
	server := newServer(t)
	address := asGuard(t, server.URL()+"/1", server)
	statetest.Run(t, func(t *testing.T) func() state.Store {
		place := redistest.WithOption(address, "prefix", "guard:"+state.NewRunID())
		return func() state.Store { return open(t, place, longLease) }
	})
	_, presence := enter(t, open(t, address, shortLease))
	awaitRenewal(t, presence, 0)
	denials, err := server.Strings("ACL", "LOG")
	if err != nil || len(denials) > 0 {
		t.Errorf("the server denied %d kinds of request (%v)", len(denials), err)
	}
}

func TestUserWithoutChannelsCanStillQueueUp(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t, redistest.Options{Config: []string{"user alice on >pw resetchannels ~* +@all"}})
	address := "redis://alice:pw@" + server.Address()
	s := open(t, address, longLease)
	run, presence := enter(t, s)
	returned := watch(t, open(t, address, longLease), run)
	select {
	case <-returned:
		t.Fatal("Watch returned while the run was present")
	case <-time.After(100 * time.Millisecond):
	}
	_, err := presence.Wakeups(t.Context())
	wantMistake(t, err, "NOPERM")
	leave(t, s, run)
	receive(t, "Watch", returned)
}
