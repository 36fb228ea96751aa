package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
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

// noMore is the target of work that should cost nothing extra. Medians of equal work differ by a few percent.
func noMore() target { return atMost(1.05) }

const tableHead = "| Work | Measured | Result | Target |\n|---|---|---|---|\n"

func (b *bench) beginTable() {
	b.table = tableHead
	fmt.Print(tableHead)
}

func (b *bench) row(cells ...string) {
	line := "| " + strings.Join(cells, " | ") + " |\n"
	b.table += line
	fmt.Print(line)
}

// publish replaces the table that follows a heading of a page.
func publish(page, title, table string) error {
	content, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	place := regexp.MustCompile(`(?m)^## ` + regexp.QuoteMeta(title) + `\n\n((?:\|.*\n)+)`).FindSubmatchIndex(content)
	if place == nil {
		return fmt.Errorf("%s has no table just under the heading %q", page, title)
	}
	return os.WriteFile(page, slices.Replace(content, place[2], place[3], []byte(table)...), 0o644)
}

// report prints a row. The format is that of the result.
func (b *bench) report(work, measured, format string, result float64, goal target) {
	verdict := goal.wording
	if goal.met != nil && !goal.met(result) {
		verdict += " **missed**"
	}
	b.row(work, measured, fmt.Sprintf(format, result), verdict)
}

func (b *bench) reportRatio(work string, own, other time.Duration, goal target) {
	b.report(work, short(own)+" against "+short(other), "%.2f×", float64(own)/float64(other), goal)
}

func (b *bench) reportMB(work string, megabytes float64, goal target) {
	b.report(work, "peak resident", "%.1f MB", megabytes, goal)
}

func short(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.2f ms", milliseconds(d))
}

// reportAgainstBaseline has the time of guard 0.2 last in times, if there is a baseline.
func (b *bench) reportAgainstBaseline(work string, times []time.Duration, goal target) {
	if b.baseline == nil {
		b.row(work, "no build of guard 0.2", "skipped", goal.wording)
		return
	}
	b.reportRatio(work, times[0], times[len(times)-1], goal)
}

// provided makes a target depend on a condition too.
func (t target) provided(wording string, holds bool) target {
	return target{t.wording + ", " + wording, func(result float64) bool { return holds && t.met(result) }}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// grouped writes a number as the pages do: 100,000.
func grouped(number int) string {
	if number < 1000 {
		return strconv.Itoa(number)
	}
	return fmt.Sprintf("%s,%03d", grouped(number/1000), number%1000)
}
