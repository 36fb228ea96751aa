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
		for _, reader := range []string{"cat", `while read -r line; do echo "$line"; done`} {
			start(`(guard acquire --key k; echo $?) | ` + reader + `; guard run --key k echo free`).wait().exits(0).prints("0\nfree\n")
		}
	})
}

func TestOtherForksWithAPipeHoldTheKeyThemselves(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, fork := range []string{
		`while read -r line; do :; done < <(guard acquire --key k; echo $?);`,
		`coproc { guard acquire --key k; true; }; wait;`,
		`perl -e 'pipe my $r, my $w; if (!fork) { close $r; system "guard", "acquire", "--key", "k"; exit } wait; exec @ARGV'`,
	} {
		s.launch(s.command("bash", "-c", fork+" guard run --key k echo free")).wait().exits(0).prints("free\n")
	}
}
