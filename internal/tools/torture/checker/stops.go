package checker

import "slices"

// stopsRunsOf reports whether the call asks for the runs on one of another's keys to end.
func (c Call) stopsRunsOf(other Call) bool {
	return (c.Verb == CancelKey || c.Verb == CancelRuns || c.Verb == Supersede) && slices.Contains(other.Keys(), c.Key)
}

// mayBeStopped excuses the status of a refusal for a command that ran: a stopped run must not pass for a success.
func (q *inquiry) mayBeStopped(call Call) bool {
	return q.since(call, func(c Call) bool { return c.stopsRunsOf(call) && c.Launched <= call.Ended })
}

// checkKeyCancels wants all that a cancel certainly found to be gone when it returns.
func (q *inquiry) checkKeyCancels(key Key, runs []*run) {
	for _, cancel := range q.calls(func(c Call) bool { return c.Key == key.Name && c.Status == 0 }) {
		for _, r := range runs {
			wasRunning := r.first < cancel.Launched
			wasStored := r.Key == key.Name && r.Job != "" && r.Job == r.asJob && r.Ended < cancel.Launched
			if r.last > cancel.Ended && (cancel.Verb == CancelRuns && wasRunning || cancel.Verb == CancelKey && (wasRunning || wasStored)) {
				q.report(Cancels, "call %d was alive %s after call %d had cancelled key %s", r.ID, r.last-cancel.Ended, cancel.ID, key.Name)
			}
		}
	}
}

// checkPauses knows that a pause stands at least from the end of its call until its span from the launch.
func (q *inquiry) checkPauses(key Key, runs []*run) {
	for _, pause := range q.calls(func(c Call) bool {
		return c.Status == 0 && (c.Verb == PauseAll || c.Verb == Pause && c.Key == key.Name)
	}) {
		for _, r := range runs {
			if r.due > pause.Ended && r.first+grain < pause.Launched+pause.Delay {
				q.report(Pauses, "call %d started on key %s during the pause of call %d", r.ID, key.Name, pause.ID)
			}
		}
	}
}

// Lull lasts from the return of a pause of all keys, and then of a wait for all runs, until the pause is lifted.
type Lull struct {
	From, To Instant
	// Calls are those on its store.
	Calls []int
}

func (q *inquiry) checkLulls() {
	for _, lull := range q.Lulls {
		for _, id := range lull.Calls {
			if r := q.runs[id]; r != nil && r.first < lull.To && r.last > lull.From {
				q.report(Pauses, "call %d was alive after all keys had been paused, and all runs waited for", id)
			}
		}
	}
}

// Backlog is a key with many more jobs than slots, and a cancel of that key. Its commands log when they get TERM.
type Backlog struct {
	Cancel Call
	Slots  int
}

// checkBacklogs counts from the first TERM, since a cancel may be kept off the CPU for any time before that.
// It must have withdrawn the pending jobs by then, so only one that already had a slot may still start.
func (q *inquiry) checkBacklogs() {
	for _, b := range q.Backlogs {
		key := Key{Name: b.Cancel.Key, Slots: b.Slots}
		runs := q.runsOf(key)
		q.checkKeyCancels(key, runs)
		first := slices.IndexFunc(q.Marks, func(m Mark) bool { return m.Event == Terminated && q.runs[m.Call].Key == key.Name })
		if first < 0 {
			continue
		}
		stopping, free, started := q.Marks[first].At, b.Slots, 0
		for _, r := range runs {
			switch {
			case r.first > stopping:
				started++
			case r.last >= stopping:
				free--
			}
		}
		if started > free {
			q.report(Cancels, "%d jobs started after call %d had begun to stop those of key %s, when at most %d were being started",
				started, b.Cancel.ID, key.Name, free)
		}
	}
}
