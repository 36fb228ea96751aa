package rules

import "testing"

func TestNoBurstAtAWindowsEdge(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), limited(quota(5, minute))
	k.at(0).succeeds(p, 1)
	k.at(59*second).succeeds(p, 4)
	k.at(minute-1).refuses(p, Limit, 1)
	k.at(minute).succeeds(p, 1)
	k.refuses(p, Limit, 59*second)
	k.at(119*second).succeeds(p, 4)
	k.refuses(p, Limit, second)
}

func TestOfSeveralLimitsTheLongestWaitIsTheReason(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), limited(quota(2, second), quota(4, hour))
	k.succeeds(p, 2)
	if d := k.refuses(p, Limit, second); d.Quota != quota(2, second) {
		t.Errorf("refused by %s", d.Quota)
	}
	k.at(second).succeeds(p, 2)
	if d := k.refuses(p, Limit, hour-second); d.Quota != quota(4, hour) {
		t.Errorf("refused by %s", d.Quota)
	}
}

func TestBucketAndWindowStack(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), paced(quota(1, 10*second), 2)
	p.Limits = append(p.Limits, quota(3, minute))
	k.succeeds(p, 2)
	k.refuses(p, Rate, 10*second)
	k.at(10*second).succeeds(p, 1)
	k.refuses(p, Limit, 50*second)
	k.at(50*second).refuses(p, Limit, 10*second)
	k.at(70*second).succeeds(p, 2)
	k.refuses(p, Rate, 10*second)
}

func TestAFailedRunStillSpendsQuota(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), limited(quota(2, minute))
	k.runs(p, Failed)
	k.runs(p, TimedOut)
	k.refuses(p, Limit, minute)
}

func TestAShortWindowDoesNotEraseALongOne(t *testing.T) {
	t.Parallel()
	k, long, short := newKey(t), limited(quota(300, day)), limited(quota(1, second))
	k.succeeds(long, 1)
	for range 299 {
		k.now = k.now.Add(minute)
		k.succeeds(short, 1)
	}
	k.refuses(long, Limit, day-299*minute)
}

func TestARuleAddedLaterCountsEarlierRuns(t *testing.T) {
	t.Parallel()
	k := newKey(t)
	k.succeeds(limited(), 3)
	k.at(second).refuses(limited(quota(3, minute)), Limit, 59*second)
	k.refuses(paced(quota(1, minute), 3), Rate, 59*second)
	k.refuses(cooled(hour, hour), Cooldown, hour-second)
	k.refuses(oncePer("day", "UTC"), Period, 9*hour-second)
}

func TestChangingTheRateMintsNothing(t *testing.T) {
	t.Parallel()
	k := newKey(t)
	k.succeeds(paced(quota(1, hour), 3), 3)
	k.refuses(paced(quota(2, hour), 3), Rate, 30*minute)
	k.succeeds(paced(quota(1, hour), 4), 1)
	k.refuses(paced(quota(1, hour), 3), Rate, hour)
}

func TestABucketCountsEveryCallersStarts(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), paced(quota(1, hour), 300)
	k.succeeds(p, 1)
	k.at(2*hour).succeeds(limited(), 300)
	k.refuses(p, Rate, hour)
}

func TestARetryNeedsOnlyQuota(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), cooled(hour, hour)
	p.Limits = append(p.Limits, quota(2, minute))
	k.starts(p)
	if d := k.ask(p, Retrying); !d.Allowed() {
		t.Fatalf("a retry was refused by its own slot: %+v", d)
	}
	k.Spend(p, Demand{}, k.now)
	if d := k.ask(p, Retrying); d.Reason != Limit || !d.RetryAt.Equal(epoch.Add(minute)) {
		t.Errorf("a third attempt under 2/1m: %+v", d)
	}
}

func TestACommandThatCannotStartCostsNobodyAnything(t *testing.T) {
	t.Parallel()
	strict := Policy{Concurrency: 1, FailureCooldown: hour, Limits: limited(quota(2, hour)).Limits, Rate: quota(1, hour), Burst: 2}
	for name, broken := range map[string]Policy{"same rules": strict, "other rules": limited()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := newKey(t)
			k.succeeds(strict, 1)
			id := k.starts(broken)
			k.Refund(Demand{}, k.now, k.now)
			k.ends(id, Errored)
			k.succeeds(strict, 1)
			k.refuses(strict, Limit, hour)
		})
	}
}

func TestACostWaitsUntilAllOfItFits(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), limited(quota(10, minute))
	k.at(0).with(Demand{Cost: 3}).succeeds(p, 1)
	k.at(10*second).succeeds(p, 1)
	k.at(20*second).succeeds(p, 1)
	k.refuses(p, Limit, 40*second)
	k.with(Demand{Cost: 5}).refuses(p, Limit, 50*second)
	k.with(Demand{Cost: 10}).refuses(p, Limit, minute)
	k.with(Demand{}).succeeds(p, 1)

	k, p = newKey(t), paced(quota(1, second), 10)
	k.with(Demand{Cost: 8}).succeeds(p, 1)
	k.refuses(p, Rate, 6*second)
	k.Refund(k.demand, k.now, k.now)
	k.with(Demand{Cost: 10}).succeeds(p, 1)
}

func TestCheaperCallsLeaveRoomForARetryThatWaits(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), limited(quota(10, minute))
	k.Holder(k.with(Demand{Cost: 6}).starts(p)).RetryCost = 6
	k.at(second).with(Demand{}).refuses(p, Limit, 59*second)
	k.at(minute).succeeds(p, 4)
	k.refuses(p, Limit, minute)
	if d := k.with(Demand{Cost: 6}).ask(p, Retrying); !d.Allowed() {
		t.Errorf("the retry is refused: %+v", d)
	}
}

func TestForceIgnoresTimedRulesAndStillSpends(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), oncePer("day", "UTC")
	p.Cooldown, p.Rate, p.Burst, p.Limits = day, quota(1, day), 1, limited(quota(1, day)).Limits
	k.with(Demand{Force: true}).succeeds(p, 2)
	id := k.starts(p)
	k.refuses(p, Busy, unknown)
	k.ends(id, Succeeded)
	k.with(Demand{}).refuses(limited(quota(3, hour)), Limit, hour)
	k.Pause = &Pause{Since: k.now, For: minute}
	k.with(Demand{Force: true}).refuses(p, Paused, minute)
}
