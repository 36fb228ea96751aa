package e2e

import (
	"os"
	"strings"
	"testing"

	"guard/internal/testkit/redistest"
)

func TestWaitFindsAResultThatTheHistoryLacks(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "--key", "k", "-c", "echo $GUARD_RUN_ID >id; exit 7").exits(7)
	must(t, os.Remove(strings.TrimSuffix(s.recordPath("k"), ".json")+".runs"))
	s.guard("wait", s.lines("id")[0]).exits(7)
}

func TestWaitDoesNotTakeALostRunForASuccess(t *testing.T) {
	t.Parallel()
	slow(t)
	server := redistest.NewServer(t, redistest.Options{})
	s := newSandbox(t).hostOn(server.URL())
	s.hold("a", "--key", "k")
	waiter := s.start("wait", "k")
	s.until("it watches the run", func() bool {
		channels, _ := server.Strings("PUBSUB", "CHANNELS", "*gone*")
		return len(channels) > 0
	})
	_, err := server.Do("FLUSHALL")
	must(t, err)
	waiter.wait().exits(125, "its result is unknown")
}

func TestWaitForAllDoesNotPassOverARecordThatItCannotRead(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.ask("").exits(0)
		s.editRecord("k", func(string) string { return `{"version":99}` })
		s.guard("wait", "--all", "--running").exits(125, "cannot tell whether everything has ended")
	})
}
