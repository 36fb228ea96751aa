package e2e

import "testing"

// selfGuardHeads are the ways that the manual gives for a script to guard itself.
var selfGuardHeads = map[string]string{
	"re-exec": "#!/bin/sh\n" + `[ "$GUARD_KEY" = k ] || exec guard run --key k -- "$0" "$@"` + "\n",
	"shebang": "#!/usr/bin/env -S guard run --key k -- /bin/sh\n",
}

func TestAScriptGuardsItself(t *testing.T) {
	t.Parallel()
	for name, head := range selfGuardHeads {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("my job", head+gated("job")+`; printf '[%s]' "$@"; cat; exit 3`)
			first := s.startShell(`echo input | './my job' 'a b' '' --help`)
			s.untilExists("job.in")
			s.sh(`'./my job'`).exits(75, `"k"`, "busy")
			// Another key's run must not pass for this one's.
			s.guard("run", "--key", "outer", "--", "./my job").exits(75, `"k"`, "busy")
			s.open("job")
			first.wait().exits(3).prints("[a b][][--help]input\n").silently()
			s.sh(`PATH=$PWD:$PATH 'my job' again`).exits(3).prints("[again]")
		})
	}
}

func TestAShebangWithNoInterpreterIsRefusedAndDoesNotLoop(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("job", "#!/usr/bin/env -S guard run --key k\necho ran\n")
	s.sh("./job").exits(75, "busy").prints("")
}
