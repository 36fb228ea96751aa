package main

import (
	"fmt"
	"slices"
	"strings"
)

// measurement prints one row, or several that share their set-up.
type measurement struct {
	name    string
	measure func(*bench)
}

// section is one table.
type section struct {
	name, title  string
	measurements []measurement
	// partial is set if only some of its measurements were chosen.
	partial bool
}

func sections() []section {
	return []section{
		{name: "call", title: "One call", measurements: []measurement{
			{"plain", measureCall}, {"stranded", measureLookForJobs}, {"resume", measureResume}, {"wrappers", measureWrappers},
		}},
		{name: "options", title: "What options add", measurements: []measurement{
			{"rules", measureRules}, {"ping", measureSilentMonitor}, {"output", measureOutput}, {"retry", measureRetry},
		}},
		{name: "settings", title: "Settings", measurements: []measurement{
			{"no-settings", measureNoSettings}, {"file", measureSettingsFile}, {"drop-ins", measureDropIns}, {"tables", measureManyTables},
		}},
		{name: "scale", title: "As state grows", measurements: []measurement{{"window", measureWindow}, {"keys", measureManyKeys}}},
		{name: "line", title: "Waiting and pacing", measurements: []measurement{
			{"waiters", measureLine}, {"long-line", measureLongLine}, {"pacing", measurePacing},
		}},
		{name: "queue", title: "Delayed jobs", measurements: []measurement{
			{"lateness", measureLateness}, {"dependants", measureDependants}, {"drain", measureDrain}, {"submit", measureSubmission},
		}},
		{name: "long", title: "Long queues", measurements: []measurement{{"other-jobs", measureOtherJobs}, {"chain", measureChain}}},
		{name: "redis", title: "Redis", measurements: []measurement{
			{"redis-call", measureRedisCall}, {"redis-window", measureFullWindow}, {"foreign", measureForeignKeys},
			{"redis-jobs", measureOtherJobsOnRedis}, {"cancel", measureCancel}, {"pause", measureDistantPause},
		}},
		{name: "crowd", title: "Crowds on Redis", measurements: []measurement{
			{"near-racers", measureNearRacers}, {"racers", measureFarRacers}, {"two-keys", measureRacersOnTwoKeys},
			{"short-waits", measureShortWaits}, {"term", measureTerm}, {"backlog", measureBacklog},
		}},
	}
}

// catalogue has a line for each section, with its measurements.
func catalogue() (lines string) {
	for _, s := range sections() {
		lines += "\n" + s.name + ":"
		for _, m := range s.measurements {
			lines += " " + m.name
		}
	}
	return lines
}

// choose takes a list of names. An empty list chooses everything.
func choose(list string) (chosen []section, err error) {
	names := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	known := map[string]bool{}
	for _, s := range sections() {
		count, whole := len(s.measurements), len(names) == 0 || slices.Contains(names, s.name)
		known[s.name] = true
		s.measurements = slices.DeleteFunc(s.measurements, func(m measurement) bool {
			known[m.name] = true
			return !whole && !slices.Contains(names, m.name)
		})
		if s.partial = len(s.measurements) < count; len(s.measurements) > 0 {
			chosen = append(chosen, s)
		}
	}
	for _, name := range names {
		if !known[name] {
			return nil, fmt.Errorf("-only names %q, which is none of these:%s", name, catalogue())
		}
	}
	return chosen, nil
}
