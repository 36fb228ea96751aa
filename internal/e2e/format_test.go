package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"guard/internal/guard"
	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/state/redisstore"
	"guard/internal/testkit/redistest"
)

// savedState is a directory that testdata/save-state.sh wrote.
type savedState string

// eachSavedState fails for a format version that has no sample.
func eachSavedState(t *testing.T, test func(t *testing.T, sample savedState, savedAt time.Time)) {
	for version := 1; version <= state.Version; version++ {
		name := fmt.Sprint("format-", version)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sample := savedState(filepath.Join(repoRoot, "testdata", name))
			savedAt, err := time.Parse(time.RFC3339+"\n", string(sample.read(t, "saved-at")))
			must(t, err)
			test(t, sample, savedAt)
		})
	}
}

func (sample savedState) read(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join(string(sample), name))
	must(t, err)
	return data
}

func TestSavedFilesOpenWhole(t *testing.T) {
	t.Parallel()
	eachSavedState(t, func(t *testing.T, sample savedState, savedAt time.Time) {
		s := newQueueSandbox(t)
		must(t, os.CopyFS(s.stateDir, os.DirFS(filepath.Join(string(sample), "state"))))
		// Git keeps neither owners nor modes.
		s.sh(`chmod -R go= state && cd state/queue && { [ -e "$(id -u)" ] || mv 0 "$(id -u)"; }`).exits(0)
		store := filestore.New(s.stateDir)
		store.Clock = func() time.Time { return savedAt }
		holdsTheSavedRecords(t, store)
		s.carriesOnFromTheSavedState()
	})
}

func TestSavedRedisOpensWhole(t *testing.T) {
	t.Parallel()
	eachSavedState(t, func(t *testing.T, sample savedState, savedAt time.Time) {
		server := redistest.NewServer(t, redistest.Options{})
		for line := range bytes.Lines(sample.read(t, "redis.jsonl")) {
			var command []string
			must(t, json.Unmarshal(line, &command))
			_, err := server.Do(command...)
			must(t, err)
		}
		proxy := redistest.NewProxy(t, server)
		proxy.ShiftClock(time.Until(savedAt))
		store, err := redisstore.New(redisstore.Options{URL: proxy.URL(), Lease: time.Minute})
		must(t, err)
		defer store.Close()
		holdsTheSavedRecords(t, store)
		newSandbox(t).hostOn(proxy.URL()).carriesOnFromTheSavedState()
	})
}

// holdsTheSavedRecords needs a store whose clock stands at the time of saving.
func holdsTheSavedRecords(t *testing.T, store state.Store) {
	t.Helper()
	keepsEveryField(t, store, state.Keys, func() state.Document { return &rules.Record{} })
	keepsEveryField(t, store, state.Jobs, func() state.Document { return &queue.Job{} })
	reasons := map[string]rules.Reason{}
	must(t, guard.Keys{Store: store, Warn: func(err error) { t.Error(err) }}.Each(func(v guard.Verdict) error {
		reasons[v.Record.Key] = v.Reason
		return nil
	}))
	want := map[string]rules.Reason{
		"backup": rules.Cooldown, "api": rules.Limit, "paced": rules.Rate, "daily": rules.Period, "日本語/../x y": rules.Paused,
		"crashed": "", "succeeded": "", "failed": "",
	}
	if !maps.Equal(reasons, want) {
		t.Errorf("the keys are refused for %q, want %q", reasons, want)
	}
}

func keepsEveryField(t *testing.T, store state.Store, kind state.Kind, empty func() state.Document) {
	t.Helper()
	must(t, store.Each(kind, func(snapshot state.Snapshot) error {
		document := empty()
		must(t, state.Decode(snapshot, document))
		again, err := json.Marshal(document)
		if document.FormatVersion() == state.Version && !bytes.Equal(again, snapshot.Data) {
			t.Errorf("%s\nwould be written back as\n%s", snapshot.Data, again)
		}
		return err
	}))
}

func (s *sandbox) carriesOnFromTheSavedState() {
	s.t.Helper()
	s.hasHistory("backup", "failed 1", "succeeded 0", "rejected cooldown x2")
	s.hasHistory("api", "succeeded 0", "succeeded 0", "rejected limit")
	s.hasHistory("日本語/../x y", "timeout 124")

	ids, states := map[string]string{}, map[string]string{}
	for _, job := range s.jobs() {
		ids[job.Key], states[job.Key] = job.ID, job.State
	}
	want := map[string]string{
		"succeeded": "succeeded", "failed": "failed", "expired": "expired", "cancelled": "cancelled", "later": "pending", "due": "pending",
	}
	if !maps.Equal(states, want) {
		s.t.Fatalf("the jobs are %q, want %q", states, want)
	}
	s.guard("logs", ids["succeeded"]).prints("out\nerr\n")
	s.guard("wait", ids["failed"]).exits(3)

	s.storeJob("true", "--key", "later", "--replace")
	s.wantJobState(ids["later"], "cancelled")
	if log := s.drainQueue().stderr; strings.Contains(log, "guard:") {
		s.t.Errorf("the worker complained: %s", log)
	}
	s.guard("logs", ids["due"]).prints("value a b\xff\nhook\n")
	s.guard("run", "--key", "crashed", "true").exits(0).silently()
	s.guard("run", "--key", "日本語/../x y", "true").exits(75, "paused")
}
