package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// monitor is a Healthchecks server. Its URL has a part that must be seen nowhere else.
type monitor struct {
	s   *sandbox
	url string

	mutex sync.Mutex
	// heard has each ping as its last word and its body, and rids their ids.
	heard, rids []string
}

var canonicalUUID = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)

func (s *sandbox) newMonitor(answer http.HandlerFunc) *monitor {
	m := &monitor{s: s}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		rid := r.URL.Query().Get("rid")
		if r.Method != http.MethodPost || path.Dir(r.URL.Path) != "/hush/k" || r.URL.Query().Get("create") != "1" || !canonicalUUID.MatchString(rid) {
			s.t.Errorf("the monitor got %s %s", r.Method, r.URL)
		}
		m.mutex.Lock()
		m.heard, m.rids = append(m.heard, strings.TrimSpace(path.Base(r.URL.Path)+" "+string(body))), append(m.rids, rid)
		m.mutex.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))
	s.t.Cleanup(server.Close)
	m.url = server.URL + "/hush/{key}?create=1"
	return m
}

func (m *monitor) run(args ...string) *process {
	return m.s.start(append([]string{"run", "-k", "k", "--ping", m.url}, args...)...)
}

func (m *monitor) count() int {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return len(m.heard)
}

// hasHeard checks the pings since the last check, which must all be of one run.
func (m *monitor) hasHeard(want ...string) {
	m.s.t.Helper()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !slices.Equal(m.heard, want) || len(slices.Compact(m.rids)) > 1 {
		m.s.t.Fatalf("the monitor heard %.100q with the ids %q, want %.100q", m.heard, m.rids, want)
	}
	m.heard, m.rids = nil, nil
}

func (s *sandbox) keepsNoPingURL() {
	s.t.Helper()
	if strings.Contains(s.fingerprint(), "hush") {
		s.t.Errorf("the URL is kept in the store: %q", s.stateFiles("", "hush"))
	}
}

func TestPingTellsEachEndingOfARun(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		m := s.newMonitor(nil)
		m.run("echo", "not held").wait().exits(0).silently()
		m.hasHeard("start", "0")
		m.run("--success-exit", "24", "--ping-output", "-c", "echo kept; exit 24").wait().exits(0)
		m.hasHeard("start", "0 kept")
		for _, holding := range []string{"--log", "--join", "--output-on-failure"} {
			m.run(holding, "echo", "private").wait().exits(0)
			m.hasHeard("start", "0")
		}
		m.run("--ping-output", "--output-on-failure", "--retry", "1", "--retry-delay", "0", "-c", "yes 123456789 | head -c 70000; printf end; exit 3").wait().exits(3)
		m.hasHeard("start", "3 456789\n"+strings.Repeat("123456789\n", 999)+"end")
		m.run("--timeout", "10ms", "sleep", "999").wait().exits(124)
		m.hasHeard("start", "124")
		m.run("no-such-program").wait().exits(127)
		m.hasHeard("127")
		m.run("--cooldown", "1h", "true").wait().exits(75)
		m.run("--dry-run", "true").wait().exits(0)
		m.hasHeard()
		s.keepsNoPingURL()
	})
}

func TestPingTellsNoEndOfASupersededRunAndNothingOfAJoiner(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	m := s.newMonitor(nil)
	old := m.run("gate", "a")
	s.until("the start is heard", func() bool { return m.count() == 1 })
	s.ask("--cancel-in-progress --log").exits(0)
	old.wait().diesOf(syscall.SIGTERM)
	m.run("--join", "--cooldown", "1h", "true").wait().exits(0)
	m.hasHeard("start")
}

func TestPingTellsOfAStoreThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("state", "")
	m := s.newMonitor(nil)
	m.run("true").wait().exits(125)
	m.hasHeard("125")
}

func TestPingOfAJobHasItsOutputAndIsThenForgotten(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		m := s.newMonitor(nil)
		id := s.storeJob("echo done; exit 3", "-k", "k", "--ping", m.url, "--ping-output")
		s.guard("cancel", s.schedule("--no-worker", "--in", "1h", "--ping", m.url, "true")).exits(0)
		if shown := s.sh("guard jobs; guard jobs --json; guard status k; guard metrics"); strings.Contains(shown.stdout, "hush") {
			t.Errorf("the URL is shown: %s", shown)
		}
		s.drainQueue()
		s.guard("wait", id).exits(3)
		m.hasHeard("start", "3 done")
		s.keepsNoPingURL()
	})
}

func TestAFailedPingWarnsWithTheHostAloneAndChangesNoStatus(t *testing.T) {
	t.Parallel()
	m := newSandbox(t).newMonitor(http.NotFound)
	if r := m.run("-c", "exit 3").wait().exits(3, "warning", "127.0.0.1", "404").inOneLine(); strings.Contains(r.stderr, "hush") {
		t.Errorf("the URL is shown: %s", r)
	}
	m.hasHeard("start", "3")
}

func TestASilentMonitorHoldsNoSlotAndASignalEndsTheWait(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	m := s.newMonitor(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	p := m.run("touch", "ran")
	s.untilExists("ran")
	s.ask("--wait forever").exits(0)
	p.signal(syscall.SIGTERM)
	p.wait().diesOf(syscall.SIGTERM)
	s.hasHistory("k", "succeeded 0", "succeeded 0")

	// A guard that was told to end during its command does not stay for all the tries either.
	p = m.run("gate", "a")
	s.untilExists("a.in")
	p.signal(syscall.SIGTERM)
	if r := p.wait().diesOf(syscall.SIGTERM); !strings.Contains(r.stderr, "told to end") {
		t.Errorf("want a warning from %s", r)
	}
}

func TestPingGoesThroughTheProxyOfTheEnvironment(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	m := s.newMonitor(nil)
	proxy, rest, _ := strings.Cut(m.url, "/hush")
	s.with("http_proxy="+proxy).guard("run", "-k", "k", "--ping", "http://monitor.invalid/hush"+rest, "true").exits(0).silently()
	m.hasHeard("start", "0")
}

func TestSecretsFromFilesAreUsedAndKeptNowhere(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		m, secrets := s.newMonitor(nil), newSandbox(t)
		secrets.write("ping.url", m.url+"\r\n")
		secrets.write("k.env", "PASSWORD=hush\n")
		secrets.write("redis.url", s.sh(`echo "$GUARD_REDIS"`).stdout)
		store := "state-dir = '" + s.stateDir + "'"
		if strings.TrimSpace(secrets.read("redis.url")) != "" {
			store = "redis = 'file:" + secrets.path("redis.url") + "'"
		}
		byFile := s.with("GUARD_REDIS", "GUARD_STATE_DIR").configured(store + `
			[keys.k]
			command = 'test ${#PASSWORD} = 4'
			log = true
			ping = 'file:` + secrets.path("ping.url") + `'
			env-file = '` + secrets.path("k.env") + `'`)
		shown := byFile.sh("exec 2>&1; guard run -v --key k && guard schedule --key k --in 0 --no-worker").exits(0).stdout
		m.hasHeard("start", "0")
		s.keepsNoPingURL()
		byFile.drainQueue()
		m.hasHeard("start", "0")
		shown += byFile.sh("exec 2>&1; guard config k; guard status k; guard history --json; guard jobs --all --json; guard logs k").stdout
		if strings.Contains(shown, "hush") || strings.Contains(shown, "127.0.0.1") {
			t.Errorf("a secret is shown: %s", shown)
		}
		s.keepsNoPingURL()
		s.hasHistory("k", "succeeded 0", "succeeded 0")
	})
}
