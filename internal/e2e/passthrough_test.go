package e2e

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// seesTheSame checks that a command prints the same with guard as without, after a shell has set the scene.
func (s *sandbox) seesTheSame(scene, command string) {
	s.t.Helper()
	bare := s.sh(scene + " " + command).exits(0)
	if bare.stdout == "" {
		s.t.Fatalf("nothing to compare in %s", bare)
	}
	for _, run := range []string{"guard run --", "guard run --timeout 1h --lock-file lock --"} {
		s.sh(scene + " " + run + " " + command).exits(0).prints(bare.stdout).silently()
	}
}

func TestArgumentBytesArriveUnchanged(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	var everyByte []byte
	for b := 1; b < 256; b++ {
		everyByte = append(everyByte, byte(b))
	}
	args := []string{"a b", "", "$HOME", "*", "--help", "--", "--key", "-c", "\xff", string(everyByte), strings.Repeat("x", 100_000)}
	for _, flags := range [][]string{{"run", "--"}, {"run", "--key", "k"}} {
		s.guard(slices.Concat(flags, []string{"printf", `%s\0`}, args)...).exits(0).prints(strings.Join(args, "\x00") + "\x00").silently()
	}
}

func TestTheEnvironmentArrivesUnchangedButForGuardsOwnVariables(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("EMPTY=", "BYTES=\xff\x01", "LINES=a\nb", "odd.name=a=b")
	got := strings.Split(s.guard("run", "--key", "k", "--", "perl", "-e", `print join "\0", map "$_=$ENV{$_}", keys %ENV`).exits(0).stdout, "\x00")
	id := regexp.MustCompile(`GUARD_RUN_ID=(\w+)`).FindStringSubmatch(strings.Join(got, " "))[1]
	fence := regexp.MustCompile(`GUARD_FENCE=\d+`).FindString(strings.Join(got, " "))
	want := slices.Concat(s.env, []string{"GUARD_KEY=k", "GUARD_ATTEMPT=1", "GUARD_SLOT=0", fence, "GUARD_RUN_ID=" + id, "GUARD_RUNS=" + id})
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("the environment is\n%q, want\n%q", got, want)
	}
}

func TestStandardStreamsArePassedOnUnread(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("input", "one\ntwo\n")
	s.sh(`{ guard run -- true; guard run -- sh -c 'read -r x; echo "$x" >&2'; cat; } <input`).exits(0, "one").prints("two\n")
	s.sh(`printf 'a\0\377' | guard run -- cat`).exits(0).prints("a\x00\xff")
	// The same open files, and no pipe between.
	s.seesTheSame("exec <input 2>>errors;", `perl -e 'print join(" ", (stat $_)[0, 1]), "\n" for STDIN, STDERR; print -f STDOUT'`)
}

func TestInheritedDescriptorsArePassedOn(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.launch(s.command("bash", "-c", "guard run -- cat <(echo hi)")).wait().exits(0).prints("hi\n")
	if s.sh("guard run -- sh -c 'echo x >&3' 3>f").exits(0); s.read("f") != "x\n" {
		t.Errorf("descriptor 3 got %q", s.read("f"))
	}
	// These are the numbers that guard and the Go runtime would pick for themselves, with gaps to tempt them.
	const numbers = "3 4 5 9 10 11 13 15 17 19 "
	s.write("fds", "#!/usr/bin/perl\nuse POSIX;\n"+`POSIX::write($_, "$_ ", length "$_ ") for qw(`+numbers+")")
	for _, flags := range []string{"", "--timeout 1h --lock-file lock", "--output-on-failure"} {
		file, err := os.Create(s.path("written"))
		must(t, err)
		cmd := s.command("guard", strings.Fields("run "+flags+" --on-success ./fds ./fds")...)
		for fd := 3; fd < 20; fd++ {
			cmd.ExtraFiles = append(cmd.ExtraFiles, nil)
			if slices.Contains(strings.Fields(numbers), strconv.Itoa(fd)) {
				cmd.ExtraFiles[fd-3] = file
			}
		}
		s.launch(cmd).wait().exits(0).silently()
		must(t, file.Close())
		if got := s.read("written"); got != numbers+numbers {
			t.Errorf("with %q the command and its hook wrote %q, want %q from each", flags, got, numbers)
		}
	}
}

func TestGuardAddsOneDescriptorAboveThoseThatScriptsName(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("open", "#!/usr/bin/perl\nuse POSIX;\n"+`for (3..99) { my $copy = dup($_) // next; POSIX::close($copy); print "$_ " }`)
	bare := strings.Fields(s.sh("./open").exits(0).stdout)
	guarded := strings.Fields(s.guard("run", "./open").exits(0).stdout)
	added := slices.DeleteFunc(guarded, func(fd string) bool { return slices.Contains(bare, fd) })
	if len(added) != 1 || len(added[0]) < 2 {
		t.Errorf("guard added descriptors %v, want one from 10 up", added)
	}
}

func TestClosedStandardStreamsDoNotReachTheState(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh(`guard run --key k -v -- sh -c 'echo out; echo err >&2; exit 3' <&- >&- 2>&-`).exits(3)
	s.lastRunWas("failed", 3)
	s.ask("").exits(0).silently()
}

func TestUmaskLimitsAndDirectoryArePassedOn(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.seesTheSame("umask 027;", "sh -c umask")
	// The Go runtime raises its own limit on open files.
	s.seesTheSame("ulimit -S -n 123; ulimit -S -t 4567; ulimit -S -s 4000;", "sh -c 'ulimit -a; ulimit -H -a'")
	s.seesTheSame("mkdir -p real; ln -sfn real link; cd link;", "sh -c 'pwd; pwd -P'")
	s.seesTheSame("nice -n 3", `perl -e 'print getpriority 0, 0'`)
}
