package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"guard/internal/keys"
	"guard/internal/rules"
	"guard/internal/text"
)

// family is a metric with one sample for each key. A value of NaN leaves the sample out.
type family struct {
	name, kind, help string
	value            func(keys.Verdict) float64
}

func families() []family {
	return []family{
		{"guard_allowed", "gauge", "Whether the key would run now.", func(v keys.Verdict) float64 { return flag01(v.Allowed()) }},
		{"guard_paused", "gauge", "Whether the key is paused.", func(v keys.Verdict) float64 { return flag01(v.Record.Pause != nil) }},
		{"guard_running", "gauge", "Runs that hold a slot.", func(v keys.Verdict) float64 { return float64(len(v.Record.Holders)) }},
		{"guard_waiting", "gauge", "Callers in line.", func(v keys.Verdict) float64 { return float64(v.Ahead) }},
		{"guard_quota_remaining", "gauge", "Starts left in the tightest limit or rate.", func(v keys.Verdict) float64 {
			if tightest, ok := v.Tightest(rules.Limit, rules.Rate); ok {
				return float64(tightest.Remaining)
			}
			return math.NaN()
		}},
		{"guard_successes_total", "counter", "Runs that succeeded.", func(v keys.Verdict) float64 { return float64(v.Record.Totals.Succeeded) }},
		{"guard_failures_total", "counter", "Runs that failed, timed out or could not start.", func(v keys.Verdict) float64 { return float64(v.Record.Totals.Failed) }},
		{"guard_consecutive_failures", "gauge", "Failures since the last success.", func(v keys.Verdict) float64 { return float64(v.Record.Failures) }},
		{"guard_last_success_timestamp_seconds", "gauge", "When the last success ended; 0 if there was none.", func(v keys.Verdict) float64 { return unixSeconds(v.Record.SucceededAt) }},
		{"guard_last_run_timestamp_seconds", "gauge", "When the last run ended.", ofLastRun(func(r *rules.Result) float64 { return unixSeconds(r.FinishedAt) })},
		{"guard_last_run_duration_seconds", "gauge", "How long the last run took.", ofLastRun(func(r *rules.Result) float64 { return r.FinishedAt.Sub(r.StartedAt).Seconds() })},
		{"guard_last_run_exit_code", "gauge", "The exit status of the last run; -1 if it died unseen.", ofLastRun(func(r *rules.Result) float64 { return float64(*cmp.Or(r.ExitCode, new(-1))) })},
	}
}

func ofLastRun(value func(*rules.Result) float64) func(keys.Verdict) float64 {
	return func(v keys.Verdict) float64 {
		if v.Record.Last == nil {
			return math.NaN()
		}
		return value(v.Record.Last)
	}
}

func flag01(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func unixSeconds(t time.Time) float64 { return float64(max(t.UnixMilli(), 0)) / 1000 }

// Metrics prints Prometheus text. It holds a label and a dozen numbers for each key, as the format wants a metric's samples together.
func Metrics(each Keys) error {
	type series struct {
		label  string
		values []float64
	}
	metrics := families()
	out := newScreen()
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var all []series
	err := each(func(v keys.Verdict) error {
		values := make([]float64, len(metrics))
		for i, metric := range metrics {
			values[i] = metric.value(v)
		}
		label := escape.Replace(v.Record.Key)
		if out.isTerminal {
			// The format has no escape for other control characters, so only a person is spared them.
			label = text.Escape(label)
		}
		all = append(all, series{label, values})
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(all, func(a, b series) int { return cmp.Compare(a.label, b.label) })
	// A repeated series, as from a copied file, would make Prometheus reject them all.
	all = slices.CompactFunc(all, func(a, b series) bool { return a.label == b.label })
	for i, metric := range metrics {
		out.print("# HELP ", metric.name, " ", metric.help, "\n# TYPE ", metric.name, " ", metric.kind, "\n")
		for _, s := range all {
			if !math.IsNaN(s.values[i]) {
				out.print(metric.name, `{key="`, s.label, `"} `, strconv.FormatFloat(s.values[i], 'f', -1, 64), "\n")
			}
		}
	}
	return out.Flush()
}
