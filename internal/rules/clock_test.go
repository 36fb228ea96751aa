package rules

import (
	"testing"
	"time"
)

func TestAStampAYearAheadBlocksForOneSpan(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		policy  Policy
		outcome Outcome
		reason  Reason
		wait    time.Duration
	}{
		{cooled(minute, 0), Succeeded, Cooldown, minute},
		{cooled(0, minute), Failed, Cooldown, minute},
		{limited(quota(1, minute)), Succeeded, Limit, minute},
		{paced(quota(1, minute), 1), Succeeded, Rate, minute},
		{oncePer("day", "UTC"), Succeeded, Period, 9 * hour},
	} {
		t.Run(string(c.reason), func(t *testing.T) {
			t.Parallel()
			k := newKey(t)
			k.at(365*day).runs(c.policy, c.outcome)
			k.at(0).refuses(c.policy, c.reason, c.wait)
			if until, _ := k.NeededUntil(); !until.Equal(epoch.Add(c.wait)) {
				t.Errorf("needed until %s", until)
			}
			k.at(c.wait-1).refuses(c.policy, c.reason, 1)
			k.at(c.wait).starts(c.policy)
		})
	}
}

func TestAPauseFromTheFutureLastsItsOwnLength(t *testing.T) {
	t.Parallel()
	k := newKey(t)
	k.Pause = &Pause{Since: epoch.Add(365 * day), For: minute}
	k.refuses(DefaultPolicy(), Paused, minute)
	k.at(minute).starts(DefaultPolicy())
}

func TestASmallStepBackAcrossMidnightGivesNoSecondRun(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), oncePer("day", "UTC")
	k.on("2031-01-03T00:00:01Z").succeeds(p, 1)
	k.on("2031-01-02T23:59:58Z").refuses(p, Period, day+2*second)
	k.on("2031-01-03T00:00:00Z").refuses(p, Period, day)
}
