package proc

import "testing"

func TestARedirectionIsFoundOnlyWhereTheShellWouldReadIt(t *testing.T) {
	for script, want := range map[string]bool{
		"a &>log": true, "a&>>log": true, `x="$(a &>log)"`: true, "(a) &>log": true, "a#b &>log": true, "echo $# &>log": true,
		"# don't\na &>log": true, "cat <<E &>log\nE": true, "cat <<-'E'\n\tit's\n\tE\na &>log": true, "echo $((1<<2))\na &>log": true,
		"a >log 2>&1": false, `echo "a &> b" 'c &> d' \&>out &&>other`: false, `echo "$(echo "&>") &>"`: false,
		"a # &>log": false, "bash <<E\na &>log\nE": false, "cat <<A <<B\nA\n&>\nB\n": false, "<<": false, "#": false, `\`: false,
	} {
		if got := hasBashRedirection(script); got != want {
			t.Errorf("%q has one: %t", script, got)
		}
	}
}
