package redisstore

import "time"

// poll asks the addresses in order, and gathers the answers that come within grace of the first. It goes on
// to the next address after a failure, or after stagger, so that a frozen one holds up no other.
// With no answer, it prefers to report a mistake, which a person can mend.
func poll[T any](addresses []string, stagger, grace time.Duration, ask func(address string) (T, error)) ([]T, error) {
	type outcome struct {
		answer T
		err    error
	}
	outcomes := make(chan outcome, len(addresses))
	var answers []T
	var failure error
	var graceOver <-chan time.Time
	for asked, heard := 0, 0; heard < len(addresses); {
		var askNext <-chan time.Time
		if asked < len(addresses) && (stagger == 0 || len(answers) == 0) {
			go func(address string) {
				answer, err := ask(address)
				outcomes <- outcome{answer, err}
			}(addresses[asked])
			asked, askNext = asked+1, time.After(stagger)
		}
		select {
		case <-askNext:
		case <-graceOver:
			return answers, nil
		case o := <-outcomes:
			heard++
			if o.err == nil {
				answers = append(answers, o.answer)
			} else if failure == nil || !isOutage(o.err) {
				failure = o.err
			}
		}
		if len(answers) > 0 && graceOver == nil {
			graceOver = time.After(grace)
		}
	}
	if len(answers) > 0 {
		return answers, nil
	}
	return nil, failure
}
