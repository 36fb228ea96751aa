package checker

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Output is what an attempt prints, as it begins and as it ends.
func Output(call int) (first, last string) {
	return fmt.Sprintf("call %d begins\n", call), fmt.Sprintf("call %d ends\x00\xff", call)
}

func wholeOutput(call int) string {
	first, last := Output(call)
	return first + last
}

func (q *inquiry) checkStreams() {
	for _, mark := range q.Marks {
		if mark.Event == WrongInput {
			q.report(Inputs, "attempt %d of call %d (job %q) did not get the stdin that was kept for it", mark.Attempt, mark.Call, mark.Job)
		}
	}
	for _, call := range q.calls(func(c Call) bool { return c.Logged && c.runsAtOnce() && c.Status == 0 && q.runs[c.ID] != nil }) {
		if !strings.HasSuffix(call.Stdout, wholeOutput(call.ID)) {
			q.report(Outputs, "call %d succeeded, but passed on only %q", call.ID, call.Stdout)
		}
	}
}

// checkJoins wants a call that succeeds without running to have printed the whole output of a fresh success on its key.
func (q *inquiry) checkJoins() {
	for _, key := range q.Keys {
		runs := q.runsOf(key)
		for _, join := range q.calls(func(c Call) bool { return c.Key == key.Name && q.hasJoined(c) }) {
			i := slices.IndexFunc(runs, func(r *run) bool { return wholeOutput(r.ID) == join.Stdout })
			if i < 0 {
				q.report(Outputs, "call %d joined and printed %q, which no run of key %s did", join.ID, join.Stdout, key.Name)
			} else if fault := faultOfJoin(join, runs[i], key.Cooldown); fault != "" {
				q.report(Outputs, "call %d exited 0 with the output of call %d, which %s", join.ID, runs[i].ID, fault)
			}
		}
	}
}

func (q *inquiry) hasJoined(c Call) bool {
	return c.Verb == Join && c.Status == 0 && q.runs[c.ID] == nil
}

func faultOfJoin(join Call, leader *run, cooldown time.Duration) string {
	switch {
	case !leader.succeeded:
		return "did not succeed"
	case leader.last > join.Ended:
		return "had not ended"
	case leader.leftResult() && leader.Ended+cooldown+grain < join.Launched:
		return "was over before it asked"
	}
	return ""
}
