package main

import (
	"fmt"
	"time"
)

// target is what a result must reach. The zero target is none.
type target struct {
	wording string
	met     func(result float64) bool
}

func atMost(bound float64) target {
	return target{fmt.Sprintf("≤ %g", bound), func(result float64) bool { return result <= bound }}
}

func atLeast(bound float64) target {
	return target{fmt.Sprintf("≥ %g", bound), func(result float64) bool { return result >= bound }}
}

// report prints a row. The format is that of the result.
func report(work, measured, format string, result float64, goal target) {
	verdict := goal.wording
	if goal.met != nil && !goal.met(result) {
		verdict += " **missed**"
	}
	fmt.Printf("| %s | %s | %s | %s |\n", work, measured, fmt.Sprintf(format, result), verdict)
}

func reportRatio(work string, own, other time.Duration, goal target) {
	report(work, short(own)+" against "+short(other), "%.2f×", float64(own)/float64(other), goal)
}

func reportMB(work string, megabytes float64, goal target) {
	report(work, "peak resident", "%.1f MB", megabytes, goal)
}

func short(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.2f ms", milliseconds(d))
}

// reportAgainstBaseline has the time of guard 0.1 last in times, if there is a baseline.
func (b *bench) reportAgainstBaseline(work string, times []time.Duration, goal target) {
	if b.baseline == nil {
		fmt.Printf("| %s | %s | skipped | %s |\n", work, noBaseline, goal.wording)
		return
	}
	reportRatio(work, times[0], times[len(times)-1], goal)
}

const noBaseline = "no build of guard 0.1"

// ofBaseline does some work with guard 0.1 too, and words the result for the column "Measured".
func (b *bench) ofBaseline(measure func(*bench) string) string {
	if b.baseline == nil {
		return noBaseline
	}
	return "0.1: " + measure(b.baseline)
}

// provided makes a target depend on a condition too.
func (t target) provided(wording string, holds bool) target {
	return target{t.wording + ", " + wording, func(result float64) bool { return holds && t.met(result) }}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
