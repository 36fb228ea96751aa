package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
)

const programsPage = "docs/recipes-programs.md"

// programOrSkip gives the path of a program, which need not be in the sandbox's PATH.
func programOrSkip(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skip(err)
	}
	return path
}

// callsGuardAsAProgram checks a program that runs sync.sh, and then send-sms for the user in its argument.
func callsGuardAsAProgram(t *testing.T, s *sandbox, program ...string) {
	t.Helper()
	call := func(user string) result {
		return s.launch(s.command(program[0], append(program[1:], user)...)).wait().exits(0)
	}
	s.standIn("send-sms", "")
	s.standIn("sync.sh", "exit 75")
	call("ann").prints("failed\n")
	s.standIn("sync.sh", "")
	call("ann").prints("succeeded\n")
	s.hold("sync", "--key", "sync")
	call("ann").prints("rejected\n")

	_, retryAt, _ := strings.Cut(strings.TrimSpace(call("ann").stdout), "try again at ")
	at, err := time.Parse(time.RFC3339, retryAt)
	must(t, err)
	if wait := time.Until(at); wait < 30*time.Minute || wait > time.Hour+time.Second {
		t.Errorf("the time to retry is %s away", wait)
	}
	call("bob").prints("rejected\n")
	s.hasLines("send-sms.calls", "ann", "ann", "ann", "bob")
}

func TestRecipeFromPython(t *testing.T) {
	t.Parallel()
	// A version manager's stand-in may need the real home directory.
	python, err := exec.Command(programOrSkip(t, "python3"), "-c", "import sys; print(sys.executable, end='')").Output()
	must(t, err)
	recipeOnBothStores(t, programsPage, "From Python", 1, func(t *testing.T, s *sandbox, blocks []string) {
		s.write("app.py", blocks[0])
		callsGuardAsAProgram(t, s, string(python), "app.py")
	})
}

func TestRecipeFromGo(t *testing.T) {
	t.Parallel()
	recipeOnBothStores(t, programsPage, "From Go", 2, func(t *testing.T, s *sandbox, blocks []string) {
		s.write("app.go", `package main; import ("encoding/json"; "fmt"; "os"; "os/exec"; "time")`+"\n"+blocks[0]+"func main() {\nuser := os.Args[1]\n"+blocks[1]+"}")
		if out, err := exec.Command(programOrSkip(t, "go"), "build", "-o", s.path("app"), s.path("app.go")).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		callsGuardAsAProgram(t, s, s.path("app"))
	})
}

func TestRecipeADeployLock(t *testing.T) {
	t.Parallel()
	programOrSkip(t, "jq")
	programOrSkip(t, "sqlite3")
	recipeOnBothStores(t, programsPage, "A deploy lock over three CI steps", 3, func(_ *testing.T, s *sandbox, blocks []string) {
		s.sh("sqlite3 site.db 'CREATE TABLE live AS SELECT 0 build, 0 fence' && mkdir 1 2 && ln -s ../site.db 1 && ln -s ../site.db 2").exits(0)
		step := func(pipeline string, number int) *process {
			return s.with("PIPELINE="+pipeline, "BUILD="+pipeline, "STATUS=0").startShell("cd " + pipeline + "\n" + blocks[number])
		}
		step("1", 0).wait().exits(0).silently()
		second := step("2", 0)
		s.untilWaiting("deploy", 1)
		step("1", 1).wait().exits(0)

		// The first pipeline stalls, and comes back after the second has deployed.
		s.age("deploy", 31*time.Minute)
		second.wait().exits(0).silently()
		step("2", 1).wait().exits(0)
		step("1", 1).wait().exits(1)
		step("1", 2).wait().exits(1, "does not hold it")
		step("2", 2).wait().exits(0).silently()
		s.sh("sqlite3 site.db 'SELECT build FROM live'").prints("2\n")
		s.hasHistory("deploy", "timeout unreported", "succeeded 0")
	})
}

// batchAPI refuses a request beyond its quota. Once it has served half the items, it stalls every request until it is resumed.
type batchAPI struct {
	mutex                   sync.Mutex
	served                  map[int]int
	arrivals                []time.Time
	total, stalled, tooFast int
	resumed                 bool
}

func (api *batchAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	item, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
	api.mutex.Lock()
	api.arrivals = append(api.arrivals, time.Now())
	// guard counts starts, and each of the four commands under way may reach the API late.
	const most = 50 + 4
	isTooFast := len(api.arrivals) > most && time.Since(api.arrivals[len(api.arrivals)-most-1]) < time.Second
	stalls := api.total >= batchItems/2 && !api.resumed
	switch {
	case stalls:
		api.stalled++
	case isTooFast:
		api.tooFast++
		w.WriteHeader(http.StatusTooManyRequests)
	case isMissing(item):
		w.WriteHeader(http.StatusNotFound)
	default:
		api.served[item]++
		api.total++
	}
	api.mutex.Unlock()
	if stalls {
		<-r.Context().Done()
	}
}

const batchItems = 500

func TestRecipeABatchThatCanBeResumed(t *testing.T) {
	slow(t)
	t.Parallel()
	programOrSkip(t, "curl")
	recipeOnBothStores(t, programsPage, "A batch that can be resumed", 2, func(t *testing.T, s *sandbox, blocks []string) {
		api := &batchAPI{served: map[int]int{}}
		server := httptest.NewServer(api)
		defer server.Close()
		holds := func(condition func() bool) func() bool {
			return func() bool {
				api.mutex.Lock()
				defer api.mutex.Unlock()
				return condition()
			}
		}
		// Each step gets its own patience.
		untilServed := func(count int) {
			for step := 10; step <= count; step += 10 {
				s.until(fmt.Sprint(step, " items are served"), holds(func() bool { return api.total >= step }))
			}
		}
		s.write("bin/fetch-item", "#!/bin/sh\nexec curl -fs "+server.URL+"/$1")
		s.sh(fmt.Sprint("seq ", batchItems, " >items.txt")).exits(0)
		// A short lease spares the test the wait for the killed runs' slots on Redis.
		s = s.configured("lease = '5s'")

		batch := s.startShell("exec " + blocks[0])
		untilServed(batchItems / 2)
		s.until("four requests stall", holds(func() bool { return api.stalled == 4 }))
		guards := pid.Children(batch.pid())
		batch.signal(syscall.SIGKILL)
		for _, process := range guards {
			s.kill(pid.Of(process))
		}
		server.CloseClientConnections()
		batch.wait()

		holds(func() bool { api.resumed = true; return true })()
		again := s.startShell(blocks[0])
		untilServed(batchItems - batchItems/50)
		again.wait().exits(123).silently()
		server.Close()
		var failed []string
		for item := 1; item <= batchItems; item++ {
			if isMissing(item) {
				failed = append(failed, fmt.Sprintf("item:%d", item))
			} else if api.served[item] != 1 {
				t.Errorf("item %d was fetched %d times", item, api.served[item])
			}
		}
		listed := regexp.MustCompile(`item:\d+`).FindAllString(s.sh(blocks[1]).exits(1).stdout, -1)
		slices.Sort(failed)
		if slices.Sort(listed); !slices.Equal(listed, failed) || api.tooFast > 0 {
			t.Errorf("listed %q, want %q; %d requests were over the quota", listed, failed, api.tooFast)
		}
	})
}
