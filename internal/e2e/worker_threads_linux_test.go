package e2e

import (
	"fmt"
	"os"
	"regexp"
	"testing"
)

func TestReplacedJobsThatWaitedForALockFileLeaveNoThreads(t *testing.T) {
	t.Parallel()
	slow(t)
	onBothStores(t, func(t *testing.T, s *sandbox) {
		// The runtime keeps a few threads for each processor, however many the machine has.
		worker := s.with("GOMAXPROCS=2").startWorker()
		threads := func() int {
			tasks, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", worker.pid()))
			must(t, err)
			return len(tasks)
		}
		s.startShell("exec flock lock gate locker")
		s.untilExists("locker.in")
		const jobs = 60
		before := threads()
		for range jobs {
			id := s.storeJob("true", "--key", "k", "--replace", "--lock-file", s.path("lock"))
			waits := regexp.MustCompile(id + " .*waiting:")
			s.until("the job waits", func() bool { return waits.MatchString(s.guard("jobs").stdout) })
		}
		if after := threads(); after-before > jobs/4 {
			t.Errorf("the worker grew from %d threads to %d", before, after)
		}
	})
}
