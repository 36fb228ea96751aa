package checker

// Coverage counts the calls that got far enough to put a check to the test. A check that meets none proves nothing.
func Coverage(evidence Evidence) map[string]int {
	q := newInquiry(evidence)
	counts := map[string]int{}
	for _, c := range q.Calls {
		ran := q.runs[c.ID] != nil
		for name, counted := range map[string]bool{
			"ran on several keys":          ran && len(c.AndKeys) > 0,
			"ran at a cost":                ran && c.Cost > 1,
			"ran in several slots":         ran && c.Slots > 1,
			"ran alone among readers":      ran && c.Bound == 1,
			"ran as a section":             ran && c.Verb == Section,
			"ran with a log":               ran && c.Logged,
			"ran with leave to supersede":  ran && c.Verb == Supersede,
			"ran after other jobs":         ran && len(c.After) > 0,
			"had an ended job run again":   ran && c.Verb == Reschedule,
			"moved a job":                  c.hasMoved(),
			"joined a run":                 q.hasJoined(c),
			"cancelled a key":              c.Status == 0 && (c.Verb == CancelKey || c.Verb == CancelRuns),
			"paused a key, or all of them": c.Status == 0 && (c.Verb == Pause || c.Verb == PauseAll),
		} {
			if counted {
				counts[name]++
			}
		}
	}
	for _, key := range q.Usurped {
		res, _ := q.replay(Key{Name: key})
		counts["wrote with a stale fence, and was turned away"] += len(res.staleTurnedAway)
	}
	return counts
}
