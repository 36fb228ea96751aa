package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// scrape parses the metrics as Prometheus does, into values by key and name.
func (s *sandbox) scrape() map[string]map[string]float64 {
	s.t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(s.guard("metrics").exits(0).silently().stdout))
	must(s.t, err)
	values := map[string]map[string]float64{}
	for name, family := range families {
		for _, metric := range family.Metric {
			key := metric.Label[0].GetValue()
			if values[key] == nil {
				values[key] = map[string]float64{}
			}
			// The textfile collector rejects a file with a repeated series or a timestamp.
			_, repeated := values[key][name]
			if repeated || metric.TimestampMs != nil || family.GetHelp() == "" || (metric.Counter != nil) != strings.HasSuffix(name, "_total") {
				s.t.Errorf("%s of %q is malformed: %v", name, key, family)
			}
			values[key][name] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
		}
	}
	return values
}

func TestMetricsDescribeEachKey(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.sh(`G="guard run -k flaky --limit 5/1h"; $G false; $G true; $G false; $G -c 'exit 3'`).exits(3)
		s.guard("pause", "asleep").exits(0)
		s.hold("a", "-k", "held")
		s.start("run", "-k", "held", "--wait", "forever", "true")
		s.untilWaiting("held", 1)

		got, last := s.scrape(), s.status("flaky").Last
		for key, values := range map[string]map[string]float64{
			"flaky": {
				"allowed": 1, "paused": 0, "quota_remaining": 1, "successes_total": 1, "failures_total": 3, "consecutive_failures": 2,
				"last_run_exit_code": 3, "last_run_timestamp_seconds": float64(last.FinishedAt.UnixMilli()) / 1000,
			},
			"asleep": {"allowed": 0, "paused": 1, "last_success_timestamp_seconds": 0},
			"held":   {"allowed": 0, "running": 1, "waiting": 1},
		} {
			for name, want := range values {
				if value, ok := got[key]["guard_"+name]; !ok || value != want {
					t.Errorf("guard_%s of %s is %v (present: %t), want %v", name, key, value, ok, want)
				}
			}
		}
		succeeded := time.UnixMilli(int64(got["flaky"]["guard_last_success_timestamp_seconds"]*1000) + 2)
		if succeeded.Before(s.history("flaky")[1].At) || !succeeded.Before(last.FinishedAt.Add(2*time.Millisecond)) {
			t.Errorf("the last success is given as %v", succeeded)
		}
		for _, name := range []string{"guard_quota_remaining", "guard_last_run_exit_code", "guard_last_run_duration_seconds"} {
			if value, ok := got["held"][name]; ok {
				t.Errorf("%s is %v for a key with no quota and no ended run", name, value)
			}
		}
	})
}

func TestMetricsKeepKeysAsText(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		if got := s.scrape(); len(got) != 0 {
			t.Errorf("got %v before any run", got)
		}
		keys := []string{`"quoted"`, `back\slash\`, "line\nbreak", `line\nbreak`, `a"} 1 # x`, "tab\tand\rreturn", "+15550100", "007", "1e3", "NaN", "夜間", strings.Repeat("k", 1024)}
		for _, key := range keys {
			s.guard("run", "-k", key, "true").exits(0)
		}
		slices.Sort(keys)
		if got := slices.Sorted(maps.Keys(s.scrape())); !slices.Equal(got, keys) {
			t.Errorf("got the keys %q, want %q", got, keys)
		}
	})
}
