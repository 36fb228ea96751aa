package redisstore

import (
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

var (
	volatile = redistest.Options{Config: []string{"appendonly no"}}

	brief   = state.Change{Data: []byte(`{"n":1}`), Keep: time.Hour}
	lasting = state.Change{Data: []byte(`{"n":2}`), Keep: time.Hour, Durable: true}
)

func changeAt(t *testing.T, url string, change state.Change) error {
	t.Helper()
	return second(state.UpdateOne(t.Context(), open(t, url, longLease), k, always(change)))
}

func waived(url string) string { return redistest.WithOption(url, "check_durability", "false") }

func TestServerThatMayEvictIsRefused(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t, redistest.Options{Config: []string{"maxmemory-policy volatile-lru"}})
	// With no limit, the policy never applies.
	must(t, changeAt(t, server.URL(), brief))
	do(t, server, "CONFIG", "SET", "maxmemory", "1gb")
	wantMistake(t, changeAt(t, server.URL(), lasting), "maxmemory-policy noeviction")
	wantMistake(t, changeAt(t, server.URL(), brief), "check_durability=false")
	wantMistake(t, open(t, server.URL(), longLease).CheckUpdate(t.Context(), []state.Ref{k}, false), "noeviction")
	wantCount(t, open(t, server.URL(), longLease), 1)
	must(t, changeAt(t, waived(server.URL()), lasting))
	must(t, changeAt(t, server.URL(), state.Change{Delete: true}))
}

func TestLastingChangeNeedsAnAppendOnlyFileOrAReplica(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t, volatile)
	wantMistake(t, changeAt(t, server.URL(), lasting), "appendonly yes")
	wantMistake(t, open(t, server.URL(), longLease).CheckUpdate(t.Context(), []state.Ref{k}, true), "appendonly yes")
	must(t, changeAt(t, server.URL(), brief))
	must(t, changeAt(t, waived(server.URL()), lasting))

	// Work that was let in can still be ended.
	urgent := lasting
	urgent.Urgent = true
	must(t, changeAt(t, server.URL(), urgent))
	holder := open(t, server.URL(), longLease)
	enter(t, holder)
	update(t, holder, always(lasting))

	replica := server.NewReplica(t)
	connected := open(t, server.URL(), longLease)
	update(t, connected, always(lasting))
	replica.Kill()
	await(t, "the master has no replica", func() bool { return do(t, server, "WAIT", "0", "1") == 0 })
	wantMistake(t, changeAt(t, server.URL(), lasting), "appendonly yes")
	wantMistake(t, second(state.UpdateOne(t.Context(), connected, k, always(lasting))), "appendonly yes")
	update(t, connected, always(brief))
	server.NewReplica(t)
	update(t, connected, always(lasting))
}

func TestServerThatWillNotTellIsRefusedBeforeAnyChange(t *testing.T) {
	t.Parallel()
	denying := newServer(t)
	denied := asGuard(t, denying.URL(), denying)
	do(t, denying, "ACL", "SETUSER", "guard", "-info")
	for _, url := range []string{denied, redistest.NewServer(t, redistest.Options{Config: []string{`rename-command INFO ""`}}).URL()} {
		wantMistake(t, changeAt(t, url, brief), "check_durability=false")
		wantCount(t, open(t, url, longLease), 0)
		must(t, changeAt(t, waived(url), lasting))
	}
}

func TestOnlyAHolderGetsTheLongLease(t *testing.T) {
	t.Parallel()
	s := open(t, newServer(t).URL(), 0)
	for want, who := range map[time.Duration]state.Occupant{2 * time.Minute: {ID: "holder", Guard: pid.Self()}, 15 * time.Second: {ID: "waiter"}} {
		update(t, s, always(state.Change{Enter: &who}))
		if left, err := s.remaining(t.Context(), leaseName{kKey, who.ID}); err != nil || left > want || left < want/4 {
			t.Errorf("the %s has %v left (%v), want about %v", who.ID, left, err, want)
		}
	}
}
