package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"guard/internal/testkit/redistest"
)

// savedState is the version of a sample that testdata/save-state.sh wrote.
type savedState int

func (sample savedState) path(name string) string {
	return filepath.Join(repoRoot, "testdata", fmt.Sprint("format-", int(sample)), name)
}

// eachSavedState fails for a format version that has no sample.
func eachSavedState(t *testing.T, test func(t *testing.T, sample savedState, savedAt time.Time)) {
	for version := 1; version <= newestFormat; version++ {
		t.Run(fmt.Sprint("format-", version), func(t *testing.T) {
			t.Parallel()
			sample := savedState(version)
			savedAt, err := time.Parse(time.RFC3339+"\n", string(sample.read(t, "saved-at")))
			must(t, err)
			test(t, sample, savedAt)
		})
	}
}

func (sample savedState) read(t *testing.T, name string) []byte {
	data, err := os.ReadFile(sample.path(name))
	must(t, err)
	return data
}

func TestSavedFilesOpenWhole(t *testing.T) {
	t.Parallel()
	eachSavedState(t, func(t *testing.T, sample savedState, savedAt time.Time) {
		s := newSandbox(t)
		must(t, os.CopyFS(s.stateDir, os.DirFS(sample.path("state"))))
		// Git keeps neither owners nor modes.
		s.sh(`chmod -R go= state && cd state/queue && { [ -e "$(id -u)" ] || mv 0 "$(id -u)"; }`).exits(0)
		decodesTheSavedFiles(t, sample, s.stateDir, savedAt)
		s.carriesOnFromTheSavedState(sample)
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
		decodesTheSavedRedis(t, sample, proxy.URL())
		newSandbox(t).hostOn(proxy.URL()).carriesOnFromTheSavedState(sample)
	})
}

func (s *sandbox) carriesOnFromTheSavedState(sample savedState) {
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
	if sample >= 2 {
		want["first"], want["dependant"] = "pending", "pending"
	}
	if sample >= 3 {
		want["table"] = "pending"
	}
	if !maps.Equal(states, want) {
		s.t.Fatalf("the jobs are %q, want %q", states, want)
	}
	s.guard("logs", ids["succeeded"]).prints("out\nerr\n")
	s.guard("wait", ids["failed"]).exits(3)

	s.storeJob("true", "--key", "later", "--replace")
	s.guard("wait", ids["later"]).exits(75, "replaced")
	if log := s.drainQueue().stderr; strings.Contains(log, "guard:") {
		s.t.Errorf("the worker complained: %s", log)
	}
	// A job that was saved on files knows that it comes from another machine's namespaces, and its log begins by saying so.
	wrote := func(key, want string) {
		s.t.Helper()
		r := s.guard("logs", ids[key]).exits(0)
		r.stdout = regexp.MustCompile(`\Aguard: warning: the job has its worker's .*\n`).ReplaceAllString(r.stdout, "")
		r.prints(want)
	}
	wrote("due", "value a b\xff\nhook\n")
	s.guard("run", "--key", "crashed", "true").exits(0).silently()
	s.guard("run", "--key", "日本語/../x y", "true").exits(75, "paused")
	if sample < 2 {
		return
	}
	wrote("first", "input\n")
	wrote("dependant", "after\n")
	s.guard("run", "--key", "tokens", "--limit", "1000000/3650d", "--cost", "400001", "true").exits(75, "400000")
	if joiner := s.guard("run", "--key", "shared", "--join", "--cooldown", "3650d", "false"); sample < 3 {
		// These formats do not say which command it was.
		joiner.exits(0).prints("token\n")
	} else {
		joiner.exits(75, "another command")
	}
	if r := s.guard("logs", "--failed", "logged").exits(0, "echo out"); !strings.Contains(r.stdout, "out\n") || !strings.Contains(r.stdout, "err\n") {
		s.t.Errorf("want both streams from %s", r)
	}
	if sample < 3 {
		return
	}
	wrote("table", "value /usr\n")
	s.guard("release", "--key", "deploy", "--owner", "pipeline-7").exits(0)
	s.guard("run", "--key", "item", "--once-per", "forever", "true").exits(75, "period")
	s.guard("run", "--key", "alerted", "--alert", "echo $GUARD_HEALTH >>alerts", "true").exits(0)
	s.hasLines("alerts", "failing", "ok")
	s.hasHistory("expired", "expired")
}
