package e2e

import (
	"encoding/json"
	"errors"
	"maps"
	"testing"
	"time"

	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/state/redisstore"
)

// This is the one file that looks inside the product: only a store can show that no saved field is dropped.

// newestFormat is the highest version that guard writes.
const newestFormat = state.Version

// savedSecret signed the jobs that testdata/save-state.sh stored on Redis.
const savedSecret = "fleet-secret"

func decodesTheSavedFiles(t *testing.T, sample savedState, dir string, savedAt time.Time) {
	t.Helper()
	store := filestore.New(dir)
	store.Clock = func() time.Time { return savedAt }
	holdsTheSavedRecords(t, sample, store)
}

func decodesTheSavedRedis(t *testing.T, sample savedState, url string) {
	t.Helper()
	store, err := redisstore.New(redisstore.Options{URL: url, Lease: time.Minute})
	must(t, err)
	defer store.Close()
	holdsTheSavedRecords(t, sample, store)
}

// holdsTheSavedRecords needs a store whose clock stands at the time of saving.
func holdsTheSavedRecords(t *testing.T, sample savedState, store state.Store) {
	t.Helper()
	keepsEveryField(t, store, state.Keys, func() state.Document { return &rules.Record{} })
	keepsEveryField(t, store, state.Jobs, func() state.Document { return &queue.Job{} })
	holdsTheSavedJobs(t, sample, store)
	reasons := map[string]rules.Reason{}
	must(t, keys.Keys{Store: store, Warn: func(err error) { t.Error(err) }}.Each(t.Context(), func(v keys.Status) error {
		reasons[v.Record.Key] = v.Reason
		return nil
	}))
	want := map[string]rules.Reason{
		"backup": rules.Cooldown, "api": rules.Limit, "paced": rules.Rate, "daily": rules.Period, "日本語/../x y": rules.Paused,
		"crashed": "", "succeeded": "", "failed": "",
	}
	if sample >= 2 {
		maps.Copy(want, map[string]rules.Reason{"tokens": "", "account": rules.Rate, "logged": rules.Cooldown, "shared": rules.Period})
	}
	if sample >= 3 {
		maps.Copy(want, map[string]rules.Reason{"deploy": rules.Busy, "item": rules.Period, "sh-3148d30d": rules.Period, "alerted": "", "cancelled": "", "expired": ""})
	}
	if !maps.Equal(reasons, want) {
		t.Errorf("the keys are refused for %q, want %q", reasons, want)
	}
}

// holdsTheSavedJobs looks inside each order, which a job keeps as bytes.
func holdsTheSavedJobs(t *testing.T, sample savedState, store state.Store) {
	t.Helper()
	jobs := queue.Queue{Store: store, Warn: func(err error) { t.Error(err) }}
	if store.Traits().ManyHosts {
		jobs.Secret = savedSecret
	}
	stranger := queue.Queue{Secret: "another secret"}
	var all, pending int
	must(t, store.Each(t.Context(), state.Jobs, func(snapshot state.Snapshot) error {
		all++
		var saved struct {
			State queue.State
			Order json.RawMessage
		}
		job := &queue.Job{}
		must(t, errors.Join(json.Unmarshal(snapshot.Data, &saved), state.Decode(snapshot, job)))
		if sample < 3 && job.State() != saved.State {
			t.Errorf("job %s was saved as %s, and is read as %s", job.Spec.ID, saved.State, job.State())
		}
		if job.State() == queue.Pending {
			pending++
			if err := jobs.Unseal(job); err != nil || stranger.Unseal(job) == nil {
				t.Errorf("job %s must open with its own secret (%v), and with no other", job.Spec.ID, err)
			}
		}
		again, err := json.Marshal(&job.Spec)
		holdsEveryValue(t, saved.Order, again)
		return err
	}))
	if wantPending := map[savedState]int{1: 2, 2: 4, 3: 5}[sample]; all != 4+wantPending || pending != wantPending {
		t.Errorf("%d jobs were read and %d are pending, want %d and %d", all, pending, 4+wantPending, wantPending)
	}
}

func keepsEveryField(t *testing.T, store state.Store, kind state.Kind, empty func() state.Document) {
	t.Helper()
	must(t, store.Each(t.Context(), kind, func(snapshot state.Snapshot) error {
		document := empty()
		must(t, state.Decode(snapshot, document))
		again, err := json.Marshal(document)
		holdsEveryValue(t, snapshot.Data, again)
		return err
	}))
}

// movedFields says where format 3 keeps what an older one kept elsewhere. Paths leave out the indexes of lists.
var movedFields = map[string]string{
	".lock_file": ".lock_files", ".more_lock_files": ".lock_files", ".spec.lock_file": ".spec.lock_files", ".spec.more_lock_files": ".spec.lock_files",
	".last.started_at": ".last.at", ".logs.started_at": ".logs.at",
	".started_at": ".result.at", ".finished_at": ".result.finished_at", ".exit_code": ".result.exit_code", ".host": ".result.host", ".note": ".result.detail",
}

func holdsEveryValue(t *testing.T, saved, again []byte) {
	t.Helper()
	kept := map[[2]string]bool{}
	eachValue(again, "", func(path, value string) { kept[[2]string{path, value}] = true })
	eachValue(saved, "", func(path, value string) {
		// holdsTheSavedJobs checks a job's state, which format 3 derives.
		if path != ".state" && path != ".cancelling" && !kept[[2]string{".full_" + path[1:], value}] && !kept[[2]string{path, value}] && !kept[[2]string{movedFields[path], value}] {
			t.Errorf("%s, which is %s, is lost from\n%s\nwhen that is written back as\n%s", path, value, saved, again)
		}
	})
}

func eachValue(data json.RawMessage, path string, visit func(path, value string)) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	if json.Unmarshal(data, &object) != nil && json.Unmarshal(data, &list) != nil {
		visit(path, string(data))
	}
	for name, member := range object {
		eachValue(member, path+"."+name, visit)
	}
	for _, item := range list {
		eachValue(item, path, visit)
	}
}
