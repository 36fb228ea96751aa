package rules

import "time"

// Pause refuses new runs; until resumed, if For is zero.
type Pause struct {
	Since  time.Time     `json:"since"`
	For    time.Duration `json:"for_ns,omitempty"`
	Reason string        `json:"reason,omitempty"`
	// Timed is a pause with an end that was asked for beside this one, which has none. Retries still wait it out.
	Timed *Pause `json:"timed,omitempty"`
	// UnderWay are the runs that a pause of all keys found. Their own calls pass it, or they could never end.
	UnderWay []Holder `json:"under_way,omitempty"`
}

// WithEnd is the pause if it has an end, and otherwise its Timed one, if any.
func (p *Pause) WithEnd() *Pause {
	if p == nil || p.For > 0 {
		return p
	}
	return p.Timed
}

// Outlasts reports whether this pause ends no sooner than another.
func (p Pause) Outlasts(other Pause) bool {
	return p.For == 0 || other.For != 0 && !p.Until().Before(other.Until())
}

// At is the pause as it stands at a time: nil if it is over, and never begun in the future.
func (p *Pause) At(now time.Time) *Pause {
	if p == nil {
		return nil
	}
	current := *p
	current.Timed = p.Timed.At(now)
	if current.Since.After(now) {
		current.Since = now
	}
	if current.For > 0 && !current.Until().After(now) {
		return nil
	}
	return &current
}

func (p Pause) isValid() bool {
	return spansValid(p.For) && (p.Timed == nil || p.Timed.For > 0 && spansValid(p.Timed.For))
}

// Until is when the pause ends, or zero.
func (p Pause) Until() time.Time {
	if p.For == 0 {
		return time.Time{}
	}
	return p.Since.Add(p.For)
}
