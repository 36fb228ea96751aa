package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"guard/internal/inspect"
	"guard/internal/keys"
	"guard/internal/rules"
	"guard/internal/timespec"
)

// bar draws what is left of a quota, on a terminal only. Only a full quota looks full, and only a spent one empty.
func (s *screen) bar(left, size int) string {
	if !s.isTerminal {
		return ""
	}
	const width = 20
	filled := left * width / size
	if left > 0 {
		filled = max(filled, 1)
	}
	return s.paint(green, strings.Repeat("█", filled)) + strings.Repeat("░", width-filled) + " "
}

// strip draws the latest outcomes, newest last.
func (s *screen) strip(history []keys.Row) string {
	const length = 40
	var marks strings.Builder
	for _, entry := range history[max(0, len(history)-length):] {
		var mark string
		switch entry.Outcome {
		case rules.Succeeded:
			mark = "✓"
		case rules.Rejected:
			mark = "·"
		case rules.Superseded, rules.Ended, rules.Skipped, rules.Cancelled:
			mark = "○"
		case rules.Failed, rules.TimedOut, rules.Errored, rules.Expired:
			mark = "✗"
		}
		marks.WriteString(s.paint(outcomeColour(entry.Outcome), mark))
	}
	return marks.String()
}

// durations tells the typical and the longest of the latest runs, after a chart of them on a terminal.
// It is empty for fewer than two runs. A run that was superseded or skipped says nothing of how long the work takes.
func (s *screen) durations(history []keys.Row) string {
	runs := slices.DeleteFunc(slices.Clone(history), func(entry keys.Row) bool {
		_, known := entry.Duration()
		return !known || entry.Outcome == rules.Superseded || entry.Outcome == rules.Skipped
	})
	runs = runs[max(0, len(runs)-inspect.RecentRuns):]
	if len(runs) < 2 {
		return ""
	}
	took := make([]time.Duration, len(runs))
	for i, run := range runs {
		took[i], _ = run.Duration()
	}
	longest := slices.Max(took)
	summary := fmt.Sprintf("typical %s, longest %s", timespec.Elapsed(inspect.Typical(history)), timespec.Elapsed(longest))
	if !s.isTerminal {
		return summary
	}
	var chart strings.Builder
	for i, run := range runs {
		chart.WriteString(s.paint(outcomeColour(run.Outcome), level(took[i], longest)))
	}
	return chart.String() + " " + summary
}

// level is a block as tall as the part's share of the whole. It is never empty, and never touches the line above.
func level(part, whole time.Duration) string {
	levels := []rune("▁▂▃▄▅▆▇")
	return string(levels[int(float64(len(levels)-1)*float64(max(min(part, whole), 0))/float64(max(whole, 1)))])
}

func outcomeColour(outcome rules.Outcome) colour {
	switch {
	case outcome == rules.Succeeded:
		return green
	case outcome == rules.Rejected:
		return yellow
	case outcome.IsFailure():
		return red
	}
	return plain
}

func healthColour(health rules.Health) colour {
	switch health {
	case rules.HealthOK:
		return green
	case rules.HealthRunning:
		return cyan
	case rules.HealthPaused:
		return yellow
	case rules.HealthOverdue:
		return purple
	case rules.HealthFailing:
		return red
	}
	return plain
}
