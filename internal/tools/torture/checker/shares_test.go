package checker

import (
	"testing"
	"time"
)

func (a *actor) asks(share Share) *actor { return a.with(func(c *Call) { c.Share = share }) }

// besides makes k a further key of the call.
func (a *actor) besides(share Share) *actor {
	return a.with(func(c *Call) { c.Key, c.AndKeys = "other", []Claim{{"k", share}} })
}

func (a *actor) is(verb Verb) *actor { return a.with(func(c *Call) { c.Verb = verb }) }

// told is a run that is given some slot numbers.
func (s *story) told(slots string, started, ended time.Duration) *actor {
	a := s.call(Run, 0, ended+1)
	a.slots = slots
	return a.logs(started, Started).logs(ended, Succeeded)
}

func TestShares(t *testing.T) {
	three, budget := Key{Slots: 3}, Key{Limits: []Quota{{10, 100 * ms}}}
	two, alone := Share{Slots: 2}, Share{Bound: 1}
	hear(t, []trial{
		{"two slots and one", three, func(s *story) { s.ran(0, 1, 10).asks(two); s.ran(0, 2, 10) }, kept},
		{"two slots twice", three, func(s *story) { s.ran(0, 1, 10).asks(two); s.ran(0, 2, 10).asks(two) }, Slots},
		{"two slots of a further key", three, func(s *story) { s.ran(0, 1, 10).besides(two); s.ran(0, 2, 10).asks(two) }, Slots},
		{"slots of its own key only", three, func(s *story) { s.ran(0, 1, 10).asks(two).besides(Share{}); s.ran(0, 2, 10).asks(two) }, kept},
		{"a reader beside a writer", Key{}, func(s *story) { s.ran(0, 1, 10).asks(alone); s.ran(0, 2, 10) }, Slots},
		{"a writer beside a reader", Key{}, func(s *story) { s.ran(0, 1, 10); s.ran(0, 2, 10).asks(alone) }, Slots},
		{"readers after a writer", Key{}, func(s *story) { s.ran(0, 1, 10).asks(alone); s.ran(0, 11, 20); s.ran(0, 12, 20) }, kept},
		{"the whole budget", budget, func(s *story) { s.ran(0, 1, 2).asks(Share{Cost: 9}); s.ran(0, 3, 4) }, kept},
		{"over the budget", budget, func(s *story) { s.ran(0, 1, 2).asks(Share{Cost: 10}); s.ran(0, 3, 4) }, Quotas},
		{"over a further key's budget", budget, func(s *story) { s.ran(0, 1, 2).besides(Share{Cost: 10}); s.ran(0, 3, 4) }, Quotas},
		{"a run beside a section", Key{Slots: 1}, func(s *story) { s.ran(0, 1, 10).is(Section); s.ran(0, 2, 10) }, Slots},
		{"a section that lost its key", Key{}, func(s *story) { s.ran(0, 1, 10).is(Section).exits(statusNotHolder) }, Statuses},
		{"a section that lost its lease", Key{}, func(s *story) { s.Leased = true; s.ran(0, 1, 10).is(Section).exits(statusNotHolder) }, kept},
	})
}

func TestSlotNumbers(t *testing.T) {
	three, two := Key{Slots: 3}, Share{Slots: 2}
	hear(t, []trial{
		{"apart", three, func(s *story) { s.told("0,2", 1, 10).asks(two); s.told("1", 2, 10) }, kept},
		{"shared", three, func(s *story) { s.told("0,2", 1, 10).asks(two); s.told("2", 2, 10) }, Numbers},
		{"used again", three, func(s *story) { s.told("0", 1, 10); s.told("0", 11, 20) }, kept},
		{"of another key", three, func(s *story) { s.told("0", 1, 10).besides(Share{}); s.told("0", 2, 10) }, kept},
		{"too few", three, func(s *story) { s.told("0", 1, 10).asks(two) }, Numbers},
		{"out of order", three, func(s *story) { s.told("1,0", 1, 10).asks(two) }, Numbers},
		{"past the bound", three, func(s *story) { s.told("3", 1, 10) }, Numbers},
		{"not told", three, func(s *story) { s.told("none", 1, 10) }, Numbers},
	})
}
