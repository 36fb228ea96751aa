package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const monitoringPage = "docs/monitoring.md"

// listen starts a loopback server in place of the one that a recipe names. It notes each request as describe puts it.
func listen(t *testing.T, recipe, address string, describe func(*http.Request) string) (local string, heard func() []string) {
	t.Helper()
	if !strings.Contains(recipe, address) {
		t.Fatalf("the recipe does not name %s, so it would reach outside the test", address)
	}
	var mutex sync.Mutex
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		requests = append(requests, describe(r))
	}))
	t.Cleanup(server.Close)
	return strings.ReplaceAll(recipe, address, server.URL), func() []string {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Clone(requests)
	}
}

func TestRecipeOneMailForAllKeys(t *testing.T) {
	t.Parallel()
	s, blocks := recipeOn(t, monitoringPage, "One mail for all keys", 1)
	s.guard("run", "--key", "late", "--expect-every", "26h", "true").exits(0)
	s.cronTick(blocks[0]).wait().exits(0).silently().prints("")
	s.age("late", 2*oneDay)
	s.guard("run", "--key", "broken", "false").exits(1)
	s.cronTick(blocks[0]).wait().exits(1).showsLines(`failing: key "broken" .*`, `overdue: key "late" .*`)
}

func TestRecipeAlertsByMailAndToSyslog(t *testing.T) {
	t.Parallel()
	recipeOnBothStores(t, monitoringPage, "Alerts", 1, func(t *testing.T, s *sandbox, blocks []string) {
		s = s.configured(blocks[0])
		s.standIn("mail", "cat >>bodies")
		s.standIn("logger", "")
		for _, status := range []int{0, 3, 4, 0, 5, 5, 6, 7, 0} {
			for _, key := range []string{"backup", "sync"} {
				s.guard("run", "--key", key, "-c", fmt.Sprint("exit ", status)).exits(status).silently()
			}
		}
		failing, ok := "-s backup is failing ops@example.com", "-s backup is ok ops@example.com"
		s.hasLines("mail.calls", failing, ok, failing, ok)
		s.hasLines("logger.calls", "-t guard -p user.warning -- sync is failing, with status 6", "-t guard -p user.warning -- sync is ok, with status 0")
		if bodies := s.read("bodies"); !strings.Contains(bodies, "exit status 3") {
			t.Errorf("the mails do not say how the run failed: %s", bodies)
		}
	})
}

func TestRecipeHealthchecks(t *testing.T) {
	t.Parallel()
	s, blocks := recipeOn(t, monitoringPage, "Healthchecks", 2)
	settings, heard := listen(t, blocks[0], "https://hc-ping.com", func(r *http.Request) string {
		body, _ := io.ReadAll(r.Body)
		return fmt.Sprintf("%s create=%s %s", r.URL.Path, r.URL.Query().Get("create"), body)
	})
	s = s.configured(settings)
	s.standIn("backup.sh", "echo done")
	s.cronTick(blocks[1]).wait().exits(0)
	s.standIn("backup.sh", "echo disk full >&2; exit 3")
	s.cronTick(blocks[1]).wait().exits(3)
	const start = "/PING-KEY/backup/start create=1 "
	if want := []string{start, "/PING-KEY/backup/0 create=1 done\n", start, "/PING-KEY/backup/3 create=1 disk full\n"}; !slices.Equal(heard(), want) {
		t.Errorf("the server heard %q, want %q", heard(), want)
	}
}

func TestRecipeUptimeKuma(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	s, blocks := recipeOn(t, monitoringPage, "Uptime Kuma", 2)
	script, heard := listen(t, blocks[0], "https://kuma.example.com", func(r *http.Request) string {
		return strings.Join([]string{r.Method, r.URL.Path, r.URL.Query().Get("status"), r.URL.Query().Get("msg")}, " ")
	})
	s.write("bin/push-kuma", script)
	s = s.configured(blocks[1])
	for _, status := range []int{0, 3} {
		s.standIn("backup.sh", fmt.Sprint("exit ", status))
		s.guard("run", "--key", "backup").exits(status).silently()
	}
	if want := []string{"GET /api/push/TOKEN up succeeded, status 0", "GET /api/push/TOKEN down failed, status 3"}; !slices.Equal(heard(), want) {
		t.Errorf("the server heard %q, want %q", heard(), want)
	}
}

// The series are what guard really printed, so a renamed metric fails the test as a wrong rule does.
func TestRecipePrometheusAlertsOnFailingOverdueAndHungKeys(t *testing.T) {
	slow(t)
	t.Parallel()
	promtool, err := exec.LookPath("promtool")
	if err != nil {
		t.Skip("promtool is not installed; make test fetches it")
	}
	s, blocks := recipeOn(t, monitoringPage, "Prometheus", 2)
	s.guard("run", "--key", "fine", "--expect-every", "26h", "true").exits(0)
	s.guard("run", "--key", "broken", "false").exits(1)
	s.guard("run", "--key", "shelved", "false").exits(1)
	s.guard("pause", "shelved").exits(0)
	s.guard("run", "--key", "late", "--expect-every", "26h", "true").exits(0)
	s.age("late", 2*oneDay)
	s.hold("hung", "--key", "hung")
	s.cronTick(strings.ReplaceAll(blocks[0], "/var/lib/prometheus/node-exporter", s.dir)).wait().exits(0).silently()
	s.with("PROMTOOL=" + promtool).sh(`"$PROMTOOL" check metrics <guard.prom`).exits(0)

	// promtool's clock starts at 0, which stands for the present.
	cases := "rule_files: [rules.yml]\nevaluation_interval: 1m\ntests:\n- interval: 1m\n  input_series:\n" +
		`  - {series: 'node_textfile_mtime_seconds{file="guard.prom"}', values: 0+0x400}` + "\n"
	for _, line := range s.lines("guard.prom") {
		var series string
		var value float64
		if _, err := fmt.Sscan(line, &series, &value); err != nil {
			continue // A comment.
		}
		if strings.Contains(series, "_timestamp_") {
			value -= float64(time.Now().Unix())
		}
		cases += fmt.Sprintf("  - {series: '%s', values: '%.0f+0x400'}\n", series, value)
	}
	s.write("rules.yml", blocks[1])
	s.write("cases.yml", cases+`  alert_rule_test:
  - {eval_time: 5m, alertname: GuardFailing}
  - {eval_time: 20m, alertname: GuardFailing, exp_alerts: [{exp_labels: {key: broken}}]}
  - {eval_time: 5m, alertname: GuardOverdue, exp_alerts: [{exp_labels: {key: late}}]}
  - {eval_time: 5h, alertname: GuardHung}
  - {eval_time: 6h10m, alertname: GuardHung, exp_alerts: [{exp_labels: {key: hung}}]}
  - {eval_time: 5m, alertname: GuardMetricsStale}
  - {eval_time: 20m, alertname: GuardMetricsStale, exp_alerts: [{exp_labels: {file: guard.prom}}]}
  - {eval_time: 20m, alertname: GuardMetricsMissing}
- name: no file was ever written
  alert_rule_test:
  - {eval_time: 20m, alertname: GuardMetricsMissing, exp_alerts: [{exp_labels: {}}]}
- name: one user's file grows old, and another's is deleted
  interval: 1m
  input_series:
  - {series: 'node_textfile_mtime_seconds{file="/textfiles/guard-www.prom"}', values: 0+0x60}
  - {series: 'node_textfile_mtime_seconds{file="/textfiles/guard-db.prom"}', values: 0 60 stale}
  alert_rule_test:
  - {eval_time: 20m, alertname: GuardMetricsStale, exp_alerts: [{exp_labels: {file: /textfiles/guard-www.prom}}]}
  - {eval_time: 20m, alertname: GuardMetricsMissing, exp_alerts: [{exp_labels: {file: /textfiles/guard-db.prom}}]}
`)
	s.launch(s.command(promtool, "test", "rules", "cases.yml")).wait().exits(0)
}
