package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"guard/internal/guard"
	"guard/internal/rules"
)

// middayZone names a zone where it is between noon and one, so that no day, week or month ends during a test.
func middayZone() string { return fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) }

func (s *sandbox) atMidday() *sandbox { return s.with("TZ=" + middayZone()) }

func TestOncePerFollowsTheCalendarAndNotTheHours(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).atMidday()
	tick := func(command string) result { return s.guard("run", "-k", "k", "--once-per", "day", command) }
	tick("false").exits(1)
	tick("true").exits(0)
	tick("true").exits(75, "period", "already succeeded")
	s.ageKey("k", 11*time.Hour)
	tick("true").exits(75, "period")
	// Yesterday evening is less than 24 hours ago, and another day all the same.
	s.ageKey("k", 4*time.Hour)
	tick("true").exits(0)
	s.ageKey("k", 5*oneDay)
	tick("true").exits(0)
	tick("true").exits(75, "period")
}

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
	s := newSandbox(t).atMidday()
	s.guard("run", "-k", "k", "--once-per", "day", "true").exits(0)
	s.editKeyAt(time.Now(), "k", func(r *rules.Record) {
		r.Reset()
		r.End(rules.Result{Outcome: rules.Succeeded, ExitCode: new(0), StartedAt: time.Now().Add(-15 * time.Hour), FinishedAt: time.Now()})
	})
	s.guard("run", "-k", "k", "--once-per", "day", "true").exits(0)
}

func TestOncePerAdmitsOneRunWhateverTheConcurrency(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).atMidday()
	flags := []string{"-k", "k", "--once-per", "day", "--concurrency", "unlimited"}
	holder := s.hold("a", flags...)
	waiter := s.start(slices.Concat([]string{"run"}, flags, []string{"--wait", "1h", "true"})...)
	s.untilWaiting("k", 1)
	s.open("a")
	holder.wait().exits(0)
	waiter.wait().exits(75, "period")
}

func TestOncePerRejectsWhatItCannotCount(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "--once-per", "24h", "true").exits(125, "--once-per", "minute, hour, day, week or month")
	s.with("TZ=Europe/Berlim").guard("run", "--once-per", "day", "true").exits(125, "Europe/Berlim")
}

// cronStarts plays cron on an injected clock, for a key whose runs take five minutes, and lists when they start.
func (s *sandbox) cronStarts(key string, from, until time.Time, every time.Duration) (starts []string) {
	s.t.Helper()
	s.editKeyAt(from, key, (*rules.Record).Reset)
	for now := from; now.Before(until); now = now.Add(every) {
		verdict, err := guard.Keys{Store: s.storeAt(now)}.Status(key)
		must(s.t, err)
		if verdict.Allowed() {
			starts = append(starts, now.Format("Jan 2 15:04"))
			s.editKeyAt(now, key, func(r *rules.Record) {
				r.End(rules.Result{Outcome: rules.Succeeded, ExitCode: new(0), StartedAt: now, FinishedAt: now.Add(5 * time.Minute)})
			})
		}
	}
	return starts
}

func TestOncePerKeepsStepWithCronWhereACooldownDrifts(t *testing.T) {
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
			s := newSandbox(t).with("TZ=" + c.zone)
			s.guard("run", "-k", "k", c.rule, "true").exits(0)
			zone, err := time.LoadLocation(c.zone)
			must(t, err)
			from, err := time.ParseInLocation(time.DateOnly, c.from, zone)
			must(t, err)
			if got := s.cronStarts("k", from, from.AddDate(0, 0, c.days), c.every); !slices.Equal(got, c.want) {
				t.Errorf("it ran at %q, want %q", got, c.want)
			}
		})
	}
}
