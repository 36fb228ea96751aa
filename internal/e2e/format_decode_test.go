package e2e

import (
	"bytes"
	"encoding/json"
	"maps"
	"testing"
	"time"

	"guard/internal/guard"
	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/state/redisstore"
)

// This is the one file that looks inside the product: only a store can show that no saved field is dropped.

// newestFormat is the highest version that guard writes.
const newestFormat = state.Version

func decodesTheSavedFiles(t *testing.T, dir string, savedAt time.Time) {
	t.Helper()
	store := filestore.New(dir)
	store.Clock = func() time.Time { return savedAt }
	holdsTheSavedRecords(t, store)
}

func decodesTheSavedRedis(t *testing.T, url string) {
	t.Helper()
	store, err := redisstore.New(redisstore.Options{URL: url, Lease: time.Minute})
	must(t, err)
	defer store.Close()
	holdsTheSavedRecords(t, store)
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
