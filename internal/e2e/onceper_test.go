package e2e

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"guard/internal/testkit/redistest"
)

func TestOncePerEndsWithTheLocalPeriod(t *testing.T) {
	t.Parallel()
	// Its offset of 5:45 puts even the hours out of step with UTC.
	zone, err := time.LoadLocation("Asia/Kathmandu")
	must(t, err)
	s := newSandbox(t).with("TZ=" + zone.String())
	for _, unit := range []string{"minute", "hour", "day", "week", "month"} {
		s.guard("run", "-k", unit, "--once-per", unit, "true").exits(0)
		// The zone is the caller's, not that of whoever asks.
		status := s.with("TZ=America/Denver").status(unit)
		began := status.Last.StartedAt.In(zone)
		year, month, day := began.Date()
		want := map[string]time.Time{
			"minute": time.Date(year, month, day, began.Hour(), began.Minute()+1, 0, 0, zone),
			"hour":   time.Date(year, month, day, began.Hour()+1, 0, 0, 0, zone),
			"day":    time.Date(year, month, day+1, 0, 0, 0, 0, zone),
			"week":   time.Date(year, month, day+7-(int(began.Weekday())+6)%7, 0, 0, 0, 0, zone),
			"month":  time.Date(year, month+1, 1, 0, 0, 0, 0, zone),
		}[unit]
		if status.Allowed && !time.Now().Before(want) {
			continue
		}
		if status.Reason != "period" || !status.RetryAt.Equal(want) {
			t.Errorf("after a success at %v, once per %s gives %+v, want period until %v", began, unit, status, want)
		}
	}
}

func TestOncePerCountsARunWhereItStarted(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s = s.atMidday()
		s.ask("--once-per day").exits(0)
		// The run now began yesterday, and still ended today.
		began := time.Now().Add(-15 * time.Hour).Format(time.RFC3339)
		s.editRecord("k", func(record string) string {
			return regexp.MustCompile(`"(started_at|success_start)":"[^"]*"`).ReplaceAllString(record, `"$1":"`+began+`"`)
		})
		s.ask("--once-per day").exits(0)
	})
}

// cronStarts plays cron for a job that takes five minutes, and lists when it starts. Guard keeps the
// server's time, which the proxy sets. Of the ticks that a refusal rules out, only the last is tried.
func cronStarts(f redisFleet, rule string, from, until time.Time, every time.Duration) (starts []string) {
	s := f.far.with("TZ=" + from.Location().String())
	for now := from; now.Before(until); now = now.Add(every) {
		// The shift is in whole seconds, and must not land before the tick.
		f.proxy.ShiftClock(time.Until(now) + time.Second)
		if r := s.ask(rule); r.status != 0 {
			r.exits(75)
			ruledOut := (s.status("k").RetryAt.Sub(now) - 1) / every
			now = now.Add(max(ruledOut-1, 0) * every)
			continue
		}
		starts = append(starts, now.Format("Jan 2 15:04"))
		s.age("k", -5*time.Minute)
	}
	return starts
}

func TestOncePerKeepsStepWithCronWhereACooldownDrifts(t *testing.T) {
	slow(t)
	t.Parallel()
	const quarter = 15 * time.Minute
	for _, c := range []struct {
		name, zone, rule, from string
		days                   int
		every                  time.Duration
		want                   []string
	}{
		{"short day", "Europe/Berlin", "--once-per=day", "2031-03-29", 4, quarter, []string{"Mar 29 00:00", "Mar 30 00:00", "Mar 31 00:00", "Apr 1 00:00"}},
		{"long day", "America/New_York", "--once-per=day", "2031-11-01", 3, quarter, []string{"Nov 1 00:00", "Nov 2 00:00", "Nov 3 00:00"}},
		{"no midnight", "America/Havana", "--once-per=day", "2023-03-11", 3, quarter, []string{"Mar 11 00:00", "Mar 12 01:00", "Mar 13 00:00"}},
		{"week", "Europe/Berlin", "--once-per=week", "2031-12-27", 10, time.Hour, []string{"Dec 27 00:00", "Dec 29 00:00", "Jan 5 00:00"}},
		{"month", "UTC", "--once-per=month", "2032-01-31", 62, 12 * time.Hour, []string{"Jan 31 00:00", "Feb 1 00:00", "Mar 1 00:00", "Apr 1 00:00"}},
		{"drift", "UTC", "--cooldown=24h", "2031-06-01", 3, quarter, []string{"Jun 1 00:00", "Jun 2 00:15", "Jun 3 00:30"}},
		{"skipped night", "UTC", "--cooldown=24h", "2031-06-01", 4, oneDay, []string{"Jun 1 00:00", "Jun 3 00:00"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			zone, err := time.LoadLocation(c.zone)
			must(t, err)
			from, err := time.ParseInLocation(time.DateOnly, c.from, zone)
			must(t, err)
			if got := cronStarts(newRedisFleet(t, redistest.Options{}), c.rule, from, from.AddDate(0, 0, c.days), c.every); !slices.Equal(got, c.want) {
				t.Errorf("it ran at %q, want %q", got, c.want)
			}
		})
	}
}
