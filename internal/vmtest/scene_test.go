package vmtest

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// The guest's users. Only ann lingers, and admin may use sudo.
const (
	root  = "root"
	ann   = "ann"
	bob   = "bob"
	admin = "admin"
)

// stage is one test's use of the guest. Scripts start in /scene, which every user can write to.
type stage struct{ t *testing.T }

// scene boots the guest if need be, and puts it back in order after the test.
func scene(t *testing.T) stage {
	t.Helper()
	deb := os.Getenv("GUARD_TEST_DEB")
	if deb == "" {
		t.Skip("this needs a virtual machine; run: make test-vm")
	}
	s := stage{t}
	if guest == nil {
		guest = &machine{}
		s.must(guest.prepare(deb))
	}
	t.Cleanup(func() {
		if t.Failed() {
			output, _ := s.try("tail -n 20 /scene/* {/root,/home/*}/.local/state/guard/queue/*/worker.log || :; ps -eo user,cgroup:80,args | grep guard; journalctl -qn 40")
			t.Log(output)
		}
		s.sh("clear-scene")
	})
	return s
}

func (s stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// try runs a script as root, in a service that is there only to look on.
func (s stage) try(script string) (output string, status int) {
	s.t.Helper()
	output, status, err := guest.run("cd /scene; " + script)
	s.must(err)
	return output, status
}

// sh is try for a script that must succeed.
func (s stage) sh(script string) string {
	s.t.Helper()
	return s.exits(0, script)
}

// exits runs a script, and checks its status and some parts of its output.
func (s stage) exits(want int, script string, parts ...string) string {
	s.t.Helper()
	output, status := s.try(script)
	if status != want {
		s.t.Fatalf("%s\nexited %d, want %d:\n%s", script, status, want, output)
	}
	for _, part := range parts {
		if !strings.Contains(output, part) {
			s.t.Fatalf("%s\ndid not print %q:\n%s", script, part, output)
		}
	}
	return output
}

func (s stage) prints(script, want string) {
	s.t.Helper()
	if output := s.sh(script); output != want {
		s.t.Fatalf("%s\nprinted %q, want %q", script, output, want)
	}
}

// until waits for a condition to hold in the guest. The uptime bounds it, as the clock may be set.
func (s stage) until(condition string) {
	s.t.Helper()
	s.sh(fmt.Sprintf(`read -d . began </proc/uptime
until %s; do read -d . now </proc/uptime; ((now - began < %d)); sleep 0.3; done`, condition, int(patience.Seconds())))
}

func quote(script string) string { return "'" + strings.ReplaceAll(script, "'", `'\''`) + "'" }

// as is a command that runs a script as a user, with no login and so with no effect on that user's manager.
func as(user, script string) string {
	return fmt.Sprintf("HOME=~%[1]s XDG_RUNTIME_DIR=/run/user/$(id -u %[1]s) setpriv --reuid=%[1]s --regid=%[1]s --init-groups sh -ec %s", user, quote(script))
}

// login is a command that runs a script in a real session, through the guest's own sshd, and then logs out.
func login(user, script string) string {
	return fmt.Sprintf("ssh %s@localhost %s", user, quote("set -e; cd /scene; "+script))
}

// service is a command that starts a script as a system service.
func service(name, user, properties, script string) string {
	return fmt.Sprintf("systemd-run --quiet --unit=%s --uid=%s --working-directory=/scene %s sh -ec %s",
		name, user, properties, quote(strings.ReplaceAll(script, "$", "$$")))
}

// oneshot is service for one that ends. The command waits for that, and has the script's output and status.
func oneshot(user, properties, script string) string {
	return service("scene-once", user, "--pipe --collect -p Type=oneshot "+properties, script)
}

// untilLoggedOut waits until logind has done all that it does at a logout.
func (s stage) untilLoggedOut() {
	s.t.Helper()
	s.until("logged-out")
}

func (s stage) killAtLogout() {
	s.t.Helper()
	s.sh("echo -e '[Login]\nKillUserProcesses=yes' >/etc/systemd/logind.conf.d/scene.conf; systemctl restart systemd-logind")
}

func (s stage) passTime(span string) {
	s.t.Helper()
	s.sh("date --set=" + quote(span))
}

// cgroupOf waits for the program "mark NAME" to have run, and returns where it did.
func (s stage) cgroupOf(name string) string {
	s.t.Helper()
	s.until("[ -s " + name + " ]")
	return s.sh("cat " + name)
}

// restart ends the guest in the given way, and boots it again after a pause by its own clock.
func (s stage) restart(end func() error, pause time.Duration) {
	s.t.Helper()
	seconds, err := strconv.ParseInt(s.sh("date +%s"), 10, 64)
	s.must(err)
	s.must(end())
	s.must(guest.boot(time.Unix(seconds, 0).Add(pause)))
}
