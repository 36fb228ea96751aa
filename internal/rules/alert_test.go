package rules

import (
	"fmt"
	"math/rand"
	"slices"
	"testing"
)

// sendAlerts decides, and takes what is unsent.
func (k *key) sendAlerts(after int) (sent []Health) {
	k.DecideAlert(after)
	for _, alert := range k.Alerts.Unsent {
		sent = append(sent, alert.Health())
	}
	k.Alerts.Unsent = nil
	return sent
}

func TestOnlyTheNthFailureInARowAndItsRecoveryAlert(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		k, after, inARow := newKey(t), 1+random.Intn(4), 0
		for step := range 200 {
			outcome := []Outcome{Succeeded, Failed, TimedOut, Errored, Skipped, Superseded}[random.Intn(6)]
			var want []Health
			if outcome == Succeeded {
				if inARow >= after {
					want = []Health{HealthOK}
				}
				inARow = 0
			} else if outcome.IsFailure() {
				if inARow++; inARow == after {
					want = []Health{HealthFailing}
				}
			}
			k.runs(DefaultPolicy(), outcome)
			// Asking twice, as a second host would, adds nothing.
			if got := slices.Concat(k.sendAlerts(after), k.sendAlerts(after)); !slices.Equal(got, want) {
				return fmt.Errorf("step %d, %s, with --alert-after %d: sent %v, want %v", step, outcome, after, got, want)
			}
			k = k.reloaded()
		}
		return nil
	})
}

func TestUnsentAlertsAreBoundedAndStillAlternate(t *testing.T) {
	t.Parallel()
	k := newKey(t)
	for i := range 51 {
		k.runs(DefaultPolicy(), []Outcome{Failed, Succeeded}[i%2])
		k.DecideAlert(1)
	}
	want := append(slices.Repeat([]Health{HealthFailing, HealthOK}, maxUnsent/2-1), HealthFailing)
	if got := k.sendAlerts(1); !slices.Equal(got, want) {
		t.Errorf("sent %v, want %v", got, want)
	}
}

func TestForeverAllowsOneSuccessAndNamesEveryRuleThatRefuses(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), oncePer("forever", "UTC")
	p.Cooldown = hour
	k.runs(p, Skipped)
	k.runs(p, Succeeded)
	k.Pause = &Pause{Since: epoch, For: minute}
	if d := k.refuses(p, Paused, unknown); !slices.Equal(d.Reasons, []Reason{Cooldown, Period, Paused}) {
		t.Errorf("the reasons are %v", d.Reasons)
	}
	k.at(100*365*day).refuses(p, Period, unknown)
	if _, bounded := k.NeededUntil(); bounded {
		t.Error("the record could be dropped")
	}
	k.Reset(k.now)
	k.starts(p)
}
