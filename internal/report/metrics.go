package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"guard/internal/inspect"
	"guard/internal/rules"
	"guard/internal/text"
)

// family is a metric with one sample for each key. A value of NaN leaves the sample out.
type family struct {
	name, kind, help string
	value            func(inspect.KeyStatus) float64
}

func families() []family {
	return []family{
		{"guard_allowed", "gauge", "Whether the key would run now.", func(v inspect.KeyStatus) float64 { return flag01(v.Overall.Allowed()) }},
		{"guard_paused", "gauge", "Whether the key is paused.", func(v inspect.KeyStatus) float64 { return flag01(v.Reason == rules.Paused) }},
		{"guard_running", "gauge", "Runs that hold a slot.", func(v inspect.KeyStatus) float64 { return float64(len(v.Record.Holders)) }},
		{"guard_waiting", "gauge", "Callers in line.", func(v inspect.KeyStatus) float64 { return float64(len(v.Line)) }},
		{"guard_quota_remaining", "gauge", "Starts left in the tightest limit or rate.", func(v inspect.KeyStatus) float64 {
			if tightest, ok := v.Tightest(rules.Limit, rules.Rate); ok {
				return float64(tightest.Remaining)
			}
			return math.NaN()
		}},
		{"guard_successes_total", "counter", "Runs that succeeded.", func(v inspect.KeyStatus) float64 { return float64(v.Record.Totals.Succeeded) }},
		{"guard_failures_total", "counter", "Runs that failed, timed out or could not start.", func(v inspect.KeyStatus) float64 { return float64(v.Record.Totals.Failed) }},
		{"guard_consecutive_failures", "gauge", "Failures since the last success.", func(v inspect.KeyStatus) float64 { return float64(v.Record.Failures) }},
		{"guard_last_success_timestamp_seconds", "gauge", "When the last success ended; 0 if there was none.", func(v inspect.KeyStatus) float64 { return unixSeconds(v.Record.SucceededAt) }},
		{"guard_last_run_timestamp_seconds", "gauge", "When the last run ended.", ofLastRun(func(r *rules.Result) float64 { return unixSeconds(r.FinishedAt) })},
		{"guard_last_run_duration_seconds", "gauge", "How long the last run took.", ofLastRun(func(r *rules.Result) float64 { return r.Elapsed().Seconds() })},
		{"guard_last_run_exit_code", "gauge", "The exit status of the last run; -1 if nobody saw it end.", ofLastRun(func(r *rules.Result) float64 { return float64(*cmp.Or(r.ExitCode, new(-1))) })},
		{"guard_overdue", "gauge", "Whether no success has ended within --expect-every, or a due job has no worker.", func(v inspect.KeyStatus) float64 { return flag01(v.IsOverdue()) }},
		{"guard_pending_jobs", "gauge", "Jobs that have not started.", func(v inspect.KeyStatus) float64 { return float64(v.PendingJobs) }},
		{"guard_running_since_timestamp_seconds", "gauge", "When the oldest run under way started.", oldestStart},
	}
}

func oldestStart(v inspect.KeyStatus) float64 {
	if len(v.Record.Holders) == 0 {
		return math.NaN()
	}
	return unixSeconds(slices.MinFunc(v.Record.Holders, func(a, b rules.Holder) int { return a.StartedAt.Compare(b.StartedAt) }).StartedAt)
}

func ofLastRun(value func(*rules.Result) float64) func(inspect.KeyStatus) float64 {
	return func(v inspect.KeyStatus) float64 {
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

// Label is added to every sample.
type Label struct{ Name, Value string }

// ParseLabel reads NAME=VALUE.
func ParseLabel(written string) (Label, error) {
	name, value, found := strings.Cut(written, "=")
	label := Label{strings.TrimSpace(name), strings.TrimSpace(value)}
	switch {
	case !found:
		return label, errors.New("it has no = between a name and a value")
	case !isLabelName(label.Name):
		return label, errors.New("a name has only ASCII letters, digits and _, and starts with neither a digit nor __")
	case label.Name == "key" || label.Name == "reason":
		return label, errors.New("guard sets the labels key and reason itself")
	case label.Value == "":
		return label, errors.New("its value is empty (an unset variable?)")
	case !utf8.ValidString(label.Value):
		return label, errors.New("its value is not valid UTF-8")
	}
	return label, nil
}

func isLabelName(name string) bool {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	return strings.IndexAny(name, letters) == 0 && strings.Trim(name, letters+digits) == "" && !strings.HasPrefix(name, "__")
}

// series is the samples of one key.
type series struct {
	key      string
	values   []float64
	refusals []refusalCount
}

type refusalCount struct {
	reason string
	count  int
}

// collect holds a few numbers for each key, as the format wants a metric's samples together.
func collect(each Keys, metrics []family) (all []series, err error) {
	err = each(func(v inspect.KeyStatus) error {
		s := series{key: v.Record.Key, values: make([]float64, len(metrics))}
		for i, metric := range metrics {
			s.values[i] = metric.value(v)
		}
		refusals := v.Refusals()
		for _, reason := range slices.Sorted(maps.Keys(refusals)) {
			s.refusals = append(s.refusals, refusalCount{reason, refusals[reason]})
		}
		all = append(all, s)
		return nil
	})
	slices.SortFunc(all, func(a, b series) int { return cmp.Compare(a.key, b.key) })
	// A repeated series, as from a copied file, would make Prometheus reject them all.
	return slices.CompactFunc(all, func(a, b series) bool { return a.key == b.key }), err
}

// Metrics prints Prometheus text. A key that cannot be read has no samples, so the last metric counts the warnings of the listing.
func Metrics(each Keys, labels []Label, warnings *int) error {
	out := newScreen()
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	quote := func(value string) string {
		if out.isTerminal {
			// The format has no escape for other control characters, so only a person is spared them.
			return `"` + text.Escape(escape.Replace(value)) + `"`
		}
		return `"` + escape.Replace(value) + `"`
	}
	var common string
	for i, label := range labels {
		if slices.ContainsFunc(labels[:i], func(earlier Label) bool { return earlier.Name == label.Name }) {
			return fmt.Errorf("--label %s is given twice", label.Name)
		}
		common += "," + label.Name + "=" + quote(label.Value)
	}
	metrics := families()
	all, err := collect(each, metrics)
	if err != nil {
		return err
	}
	announce := func(metric family) {
		out.print("# HELP ", metric.name, " ", metric.help, "\n# TYPE ", metric.name, " ", metric.kind, "\n")
	}
	for i, metric := range metrics {
		announce(metric)
		for _, s := range all {
			if !math.IsNaN(s.values[i]) {
				out.print(metric.name, "{key=", quote(s.key), common, "} ", strconv.FormatFloat(s.values[i], 'f', -1, 64), "\n")
			}
		}
	}
	refusals := family{name: "guard_refusals_total", kind: "counter", help: "Calls that were refused, by reason."}
	announce(refusals)
	for _, s := range all {
		for _, r := range s.refusals {
			out.print(refusals.name, "{key=", quote(s.key), ",reason=", quote(r.reason), common, "} ", strconv.Itoa(r.count), "\n")
		}
	}
	warned := family{name: "guard_warnings", kind: "gauge", help: "Faults that may have kept a key out of these metrics."}
	announce(warned)
	if *warnings > 0 {
		out.print(warned.name, "{", strings.TrimPrefix(common, ","), "} ", strconv.Itoa(*warnings), "\n")
	}
	return out.Flush()
}
