package main

import (
	"cmp"
	"runtime"
	"sync"
)

// fault carries an error out of a measurement, which can do nothing useful about one.
type fault struct{ error }

func check(err error) {
	if err != nil {
		panic(fault{err})
	}
}

// attempt returns the error that a check within work met, if any.
func attempt(work func()) (err error) {
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case fault:
			err = recovered.error
		default:
			panic(recovered)
		}
	}()
	work()
	return nil
}

// inParallel does work for each number below count, on all cores.
func inParallel(count int, work func(i int)) {
	failures := make([]error, runtime.NumCPU())
	var group sync.WaitGroup
	for first := range failures {
		group.Go(func() {
			failures[first] = attempt(func() {
				for i := first; i < count; i += len(failures) {
					work(i)
				}
			})
		})
	}
	group.Wait()
	check(cmp.Or(failures...))
}
