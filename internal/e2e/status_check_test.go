package e2e

import (
	"strings"
	"testing"
)

func TestCheckAnswersInOneLine(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	answers := func(within string, status int, line string) {
		t.Helper()
		if r := s.guard("check", "k", "--success-within", within).exits(status).silently().showsLines(line); strings.Count(r.stdout, "\n") != 1 {
			t.Errorf("want one line from %s", r)
		}
	}
	answers("1h", 1, `failing: no such key: "k" .*`)
	s.guard("run", "-k", "k", "false").exits(1)
	answers("1h", 1, `failing: key "k" has never succeeded`)
	s.guard("run", "-k", "k", "true").exits(0)
	answers("1h", 0, `ok: key "k" succeeded \S+ ago`)

	s.age("k", 2*oneDay)
	// Neither a later failure nor a reset changes when it last succeeded.
	s.guard("run", "-k", "k", "false").exits(1)
	s.guard("reset", "k").exits(0)
	answers("26h", 1, `failing: key "k" last succeeded 2d ago, which is not within 1d2h`)
	answers("49h", 0, `ok: key "k" succeeded 2d ago`)
}

func TestCheckTellsMisuseFromFailure(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("check", "k").exits(125, "--success-within is missing", "example")
	s.guard("check", "k", "--success-within", "0").exits(125, "more than zero")
	s.guard("check", "--success-within", "1h").exits(125, "argument is missing")
}
