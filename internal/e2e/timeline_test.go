package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rivo/uniseg"

	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/state/redisstore"
	"guard/internal/testkit/redistest"
)

// seedRuns gives a key a past that would take too long to live through.
func (s *sandbox) seedRuns(key string, runs ...rules.Result) {
	s.t.Helper()
	var store state.Store = filestore.New(s.stateDir)
	if s.redis != nil {
		var err error
		store, err = redisstore.New(redisstore.Options{URL: redistest.WithOption(s.redis.URL(), "prefix", s.prefix)})
		must(s.t, err)
	}
	defer store.Close()
	record := rules.Record{Version: state.Version, Key: key, Policy: rules.DefaultPolicy()}
	change := state.Change{Keep: rules.DefaultForgetAfter}
	for _, run := range runs {
		record.End(run)
		data, err := json.Marshal(run)
		must(s.t, err)
		change.Events = append(change.Events, state.Event{Log: state.RunLog, Data: data})
	}
	record.UsedAt = time.Now()
	_, err := state.UpdateOne(context.Background(), store, state.Ref{Kind: state.Keys, Name: key}, func(state.Snapshot) (_ state.Change, err error) {
		change.Data, err = json.Marshal(record)
		return change, err
	})
	must(s.t, err)
}

// ran is a run that started at a time such as "12-25 01:00", in UTC of a year that has passed.
func ran(start string, took time.Duration, status int) rules.Result {
	at, _ := time.Parse("2006-01-02 15:04", "2025-"+start)
	outcome := rules.Succeeded
	if status != 0 {
		outcome = rules.Failed
	}
	return rules.Result{ID: state.NewRunID(), StartedAt: at, FinishedAt: at.Add(took), Outcome: outcome, ExitCode: &status}
}

func every(gap time.Duration, count int, first rules.Result) (runs []rules.Result) {
	for i := range time.Duration(count) {
		run := first
		run.ID, run.StartedAt, run.FinishedAt = state.NewRunID(), first.StartedAt.Add(i*gap), first.FinishedAt.Add(i*gap)
		runs = append(runs, run)
	}
	return runs
}

// seedNight is the night that the README shows.
func (s *sandbox) seedNight() {
	const minute, day = time.Minute, 24 * time.Hour
	s.seedRuns("backup", append(every(day, 6, ran("03-05 01:00", 70*minute, 0)), ran("03-11 01:00", 170*minute, 0))...)
	s.seedRuns("offsite", append(every(day, 6, ran("03-05 03:00", 95*minute, 0)), ran("03-11 03:00", 52*minute, 1))...)
	s.seedRuns("reindex", every(day, 7, ran("03-05 02:20", 48*minute, 0))...)
	s.seedRuns("sync", every(time.Hour, 9, ran("03-10 22:10", 6*minute, 0))...)
	poll := every(minute, 600, ran("03-10 21:30", 2*time.Second, 0))
	poll[200] = ran("03-11 00:50", time.Second, 7)
	s.seedRuns("poll", poll...)
}

var theNight = []string{"history", "--timeline", "--since", "2025-03-10 22:00", "--until", "2025-03-11 07:00"}

func TestTheREADMEShowsARealTimeline(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.seedNight()
		drawn := s.guard(theNight...).exits(0).silently().stdout
		for _, page := range readManual(t) {
			if page.name == "README.md" && !slices.ContainsFunc(page.blocks, func(block fencedBlock) bool { return strings.Contains(block.text+"\n", drawn) }) {
				t.Errorf("the README lacks\n%s", drawn)
			}
		}
	})
}

func TestTimelineFitsTheTerminalAndKeepsTheWorst(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("TERM=xterm")
	s.seedNight()
	s.seedRuns(strings.Repeat("夜", 30)+"\x1b[2J", ran("03-11 05:00", time.Hour, 0))
	for i := range 30 {
		s.seedRuns(fmt.Sprint("item:", i), ran("03-11 06:30", time.Duration(i+1)*time.Second, 0))
	}
	for _, columns := range []uint16{60, 80, 120} {
		r := s.with("NO_COLOR=1").drawnAt(columns, theNight...).exits(0).showsLines("18 more keys left out; .*", "✗ failed ▇ succeeded")
		var keys []string
		for line := range strings.Lines(r.stdout) {
			if keys = append(keys, strings.Fields(line)[0]); uniseg.StringWidth(line) > int(columns) || strings.Contains(line, "\x1b") {
				t.Errorf("on %d columns, got %q", columns, line)
			}
		}
		if len(keys) >= 24 || !slices.Equal(keys[2:5], []string{"offsite", "poll", "backup"}) || !slices.Contains(keys, "item:29") || slices.Contains(keys, "item:0") {
			t.Errorf("want the failing and the longest first, on one screen, from %s", r)
		}
	}
	s.drawnBy(theNight...).showsLines(`offsite .*\x1b\[31m✗.* \x1b\[31mfailing\x1b\[0m`, `backup .*\x1b\[32m▇.* \x1b\[33mslower\x1b\[0m`)
	s.guard(append(theNight, "item:*", "-n", "2")...).showsLines("item:29 .* 30s 30s", "item:28 .*", "at once 2", "28 more keys left out; .*")
	s.guard(append(theNight, "--failed", "-n", "1")...).showsLines("offsite .*", "1 more key left out; .*")
	s.guard(append(theNight, "--json")...).exits(125, "give one of them")
	s.guard("history", "--timeline", "nothing:*").exits(1, "no such key")
}

func TestTimelineTellsOnlyWhatItKnows(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.guard("history", "--timeline").exits(0).showsLines("no runs from .*")
		// Runs that share a column have not overlapped, and nor has a run with itself on a further key.
		first := ran("03-11 01:00", time.Minute, 0)
		s.seedRuns("first", first)
		s.seedRuns("further", first)
		s.seedRuns("second", ran("03-11 01:01", time.Minute, 0))
		if r := s.guard(theNight...).exits(0); strings.Contains(r.stdout, "at once") {
			t.Errorf("want no overlap from %s", r)
		}
		s.seedRuns("frequent", every(time.Second, state.LogLength, ran("03-11 04:00", time.Millisecond, 0))...)
		s.guard(theNight...).showsLines(`frequent \?+▁+[ ·]+1ms 1ms`, `▇ succeeded \? no longer kept`)

		s.write("settings.toml", "[keys.absent]\nexpect-every = '1d'\n")
		s.hold("a", "-k", "busy")
		s.guard("run", "-k", "upload", "--on-success", "false", "true").exits(0)
		s.guard("history", "--timeline", "upload").showsLines(`upload[ ·]+✗ .* failing`)
		s.with("GUARD_CONFIG="+s.path("settings.toml")).guard("history", "--timeline").showsLines(`absent[ ·]+- - overdue`, `busy[ ·]+░ - \S+\+`, "✗ failed ░ running")
	})
}
