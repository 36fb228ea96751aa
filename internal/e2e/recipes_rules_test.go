package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const quotasPage = "docs/recipes-rules.md"

// recipeOnBothStores runs a test on each store, with the blocks under a heading.
func recipeOnBothStores(t *testing.T, page, heading string, count int, test func(t *testing.T, s *sandbox, blocks []string)) {
	t.Helper()
	for _, store := range stores {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			s, blocks := recipeOn(t, page, heading, count)
			if store == "redis" {
				s.moveToRedis()
			}
			test(t, s, blocks)
		})
	}
}

// flakyAPI has the recipe's request limit, and fails some items on their first requests.
type flakyAPI struct {
	mutex    sync.Mutex
	arrivals []time.Time
	requests map[int]int
	tokens   int
}

func tokensOf(item int) int { return 1 + item*37%200 }

func isMissing(item int) bool { return item%50 == 7 }

func (api *flakyAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api.mutex.Lock()
	defer api.mutex.Unlock()
	item, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/items/"))
	api.requests[item]++
	api.tokens += tokensOf(item)
	api.arrivals = append(api.arrivals, time.Now())
	isOverLimit := len(api.arrivals) > 100 && time.Since(api.arrivals[len(api.arrivals)-101]) < time.Second
	switch {
	case isMissing(item):
		w.WriteHeader(http.StatusNotFound)
	case isOverLimit || api.tokens > 100_000 || item%250 == 20 && api.requests[item] == 1:
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	case item%40 == 3 && api.requests[item] <= 2:
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		fmt.Fprint(w, item)
	}
}

func TestRecipeAPIWithALimitAndABudget(t *testing.T) {
	slow(t)
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	recipeOnBothStores(t, quotasPage, "An API with a request limit and a token budget", 3, func(t *testing.T, s *sandbox, blocks []string) {
		const items = 500
		api := &flakyAPI{requests: map[int]int{}}
		server := httptest.NewServer(api)
		defer server.Close()
		s.write("bin/fetch-once", blocks[0])
		s.write("bin/fetch", blocks[1])
		var pipelines []*process
		for first := range 3 {
			var list strings.Builder
			for item := first; item < items; item += 3 {
				fmt.Fprintln(&list, item, tokensOf(item))
			}
			name := fmt.Sprint("list", first)
			s.write(name, list.String())
			pipelines = append(pipelines, s.with("API="+server.URL, "list="+name).startShell(blocks[2]))
		}
		for item := range items {
			if !isMissing(item) {
				s.until(fmt.Sprint("item ", item, " is fetched"), func() bool { return s.read(fmt.Sprint(item, ".json")) == strconv.Itoa(item) })
			}
		}
		for _, pipeline := range pipelines {
			pipeline.wait().exits(123, "HTTP 404")
		}
		server.Close()
		for item := range items {
			if isMissing(item) && api.requests[item] != 1 {
				t.Errorf("the missing item %d was asked for %d times", item, api.requests[item])
			}
		}
		if left := s.status("api-tokens").Limits[0].Remaining; left != 100_000-api.tokens {
			t.Errorf("guard has %d tokens left, and the API has counted %d", left, api.tokens)
		}
	})
}

func TestRecipeAQuotaInsideAGlobalOne(t *testing.T) {
	t.Parallel()
	recipeOnBothStores(t, quotasPage, "A quota for each user inside a global one", 1, func(t *testing.T, s *sandbox, blocks []string) {
		s.standIn("send-sms", "")
		s.with("user=ann").sh("for i in $(seq 12); do {\n" + blocks[0] + "} & done; wait").exits(0)
		s.hasLines("send-sms.calls", "ann", "ann", "ann")
		if left := s.status("sms").Limits[0].Remaining; left != 7 {
			t.Fatalf("%d of the global quota is left", left)
		}

		waiter := s.with("user=ann", "wait=forever").startShell("exec " + blocks[0])
		s.untilWaiting("sms", 1)
		s.with("user=bob").sh(blocks[0]).exits(0).silently()
		s.guard("reset", "sms:ann").exits(0)
		waiter.wait().exits(0)
		s.hasLines("send-sms.calls", "ann", "ann", "ann", "bob", "ann")
	})
}

func TestRecipeJobsOnTwoGPUs(t *testing.T) {
	t.Parallel()
	recipeOnBothStores(t, quotasPage, "Jobs on two GPUs", 2, func(t *testing.T, s *sandbox, blocks []string) {
		// A GPU is a directory, which only one job at a time can make.
		s.standIn("train", `gpus=$(echo "$CUDA_VISIBLE_DEVICES" | tr , ' '); mkdir $gpus || exit
			echo "$1 $CUDA_VISIBLE_DEVICES" >>trained; until [ -e go ] || [ ! -e jobs.txt ]; do sleep 0.02; done; sleep 0.02; rmdir $gpus`)
		s.write("bin/on-gpus", blocks[0])
		s.write("jobs.txt", strings.Repeat("1 small\n", 6)+"2 large\n"+strings.Repeat("1 small\n", 5))
		jobs := s.startShell(blocks[1])
		s.until("all the jobs run or wait", func() bool { return s.exists("trained") && len(s.lines("trained"))+s.status("gpu").Waiting == 12 })
		s.write("go", "")
		jobs.wait().exits(0).silently()
		trained := s.lines("trained")
		if kinds := slices.Compact(slices.Sorted(slices.Values(trained))); len(trained) != 12 || !slices.Equal(kinds, []string{"large 0,1", "small 0", "small 1"}) {
			t.Errorf("these were trained: %q", trained)
		}
	})
}

func TestRecipeBackupsAndAPrune(t *testing.T) {
	t.Parallel()
	recipeOnBothStores(t, quotasPage, "Backups that share a repository, and a prune that needs it alone", 2, func(_ *testing.T, s *sandbox, blocks []string) {
		s.standIn("restic", gated(`"${2:-$1}"`))
		backUp := func(dir string) *process { return s.with("dir=" + dir).startShell("exec " + blocks[0]) }
		for _, dir := range []string{"a", "b"} {
			backUp(dir)
			s.untilExists(dir + ".in")
		}
		prune := s.startShell("exec " + blocks[1])
		s.untilWaiting("repo", 1)
		late := backUp("late")
		s.untilWaiting("repo", 2)
		s.hasLines("restic.calls", "backup a", "backup b")

		s.open("a")
		s.open("b")
		s.untilExists("prune.in")
		s.untilWaiting("repo", 1)
		s.hasLines("restic.calls", "backup a", "backup b", "prune")
		s.open("prune")
		s.open("late")
		prune.wait().exits(0).silently()
		late.wait().exits(0).silently()
	})
}

func TestRecipeFiveAlertsPerHost(t *testing.T) {
	t.Parallel()
	s, blocks := recipeOn(t, quotasPage, "Five alerts per host per minute", 1)
	s.standIn("send-alert", "")
	s.sh("for host in db1 db1 db1 db1 db1 db1 db1 db1 db2; do {\n" + blocks[0] + "echo $?; } & done; wait").silently().prints(strings.Repeat("0\n", 9))
	if calls := s.read("send-alert.calls"); strings.Count(calls, "db1 is down\n") != 5 || strings.Count(calls, "db2 is down\n") != 1 {
		t.Errorf("the alerts were %q", calls)
	}
}

func TestRecipePacingXargs(t *testing.T) {
	slow(t)
	t.Parallel()
	s, blocks := recipeOn(t, quotasPage, "Pacing xargs -P", 1)
	urls := strings.Split("abcdefghij", "")
	s.write("urls.txt", strings.Join(urls, "\n")+"\n")
	s.standIn("fetch.sh", gated("$1"))
	pipeline := s.startShell(blocks[0])
	s.until("four run", func() bool { return len(s.lines("fetch.sh.calls")) >= 4 })
	s.untilWaiting("api", 4)
	if calls := s.lines("fetch.sh.calls"); len(calls) != 4 {
		t.Errorf("%q run at once", calls)
	}
	for _, url := range urls {
		s.open(url)
	}
	pipeline.wait().exits(0).silently()
	if calls := slices.Sorted(slices.Values(s.lines("fetch.sh.calls"))); !slices.Equal(calls, urls) {
		t.Errorf("fetched %q", calls)
	}
	history := s.history("api")
	for i := range history[1:] {
		if gap := history[i+1].At.Sub(history[i].At); gap < 100*time.Millisecond-time.Microsecond {
			t.Errorf("two starts are %v apart", gap)
		}
	}
}
