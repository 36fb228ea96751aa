package e2e

import "testing"

func TestInASubstitutionTheShellThatReadsItHoldsTheKey(t *testing.T) {
	inEachShell(t, func(_ *sandbox, start func(string) *process) {
		for _, form := range []string{
			`why=$(guard acquire --key k 2>&1)`,
			`why=$(guard acquire --key k 2>&1 >/dev/null || echo failed)`,
			`take() { guard acquire --key k; true; }; outer=$(inner=$(take); true)`,
		} {
			start(form + "\nguard run --key k -q true; echo $?; guard release --key k").wait().exits(0).prints("75\n").silently()
		}
	})
}

func TestInAPipelineASubshellHoldsTheKeyItself(t *testing.T) {
	inEachShell(t, func(_ *sandbox, start func(string) *process) {
		start(`(guard acquire --key k; echo $?) | cat; guard run --key k echo free`).wait().exits(0).prints("0\nfree\n")
	})
}
