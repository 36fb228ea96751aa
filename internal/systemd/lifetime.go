package systemd

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// answerTimeout is as long as D-Bus itself waits for an answer.
const answerTimeout = 25 * time.Second

// Environ lets systemd's programs find this user's manager, of which a system service is told nothing.
func Environ() []string { return []string{"XDG_RUNTIME_DIR=/run/user/" + strconv.Itoa(os.Geteuid())} }

func program(name string) string {
	path, _ := exec.LookPath(name)
	return cmp.Or(path, "/usr/bin/"+name)
}

func ask(name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program(name), args...)
	command.Env = Environ()
	answer, err := command.Output()
	return string(answer), err
}

// properties reads the NAME=VALUE lines of a "show" command. There are none if it fails, as it may in a sandbox.
func properties(name string, args ...string) map[string]string {
	answer, _ := ask(name, args...)
	found := map[string]string{}
	for line := range strings.Lines(answer) {
		property, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		found[property] = value
	}
	return found
}

// lingers reports whether a user's manager runs from boot to shutdown, and not only while the user is logged in.
func lingers(uid string) bool {
	return properties("loginctl", "show-user", uid, "--property=Linger")["Linger"] == "yes"
}

// EndsAtLogout reports whether the unit belongs to a manager that stops at its user's last logout.
func (u Unit) EndsAtLogout() bool { return u.InUserManager && !lingers(u.Owner) }

// Scope is the start of a command line that runs the rest in a scope of its own, which lasts for as long as it has
// a process. It is nil if no manager that runs until the shutdown will make one for this process.
// The command needs Environ.
func Scope() []string {
	if options := scopeOptions(); options != nil {
		return slices.Concat([]string{program("systemd-run"), "--unit=guard-worker-" + strings.ToLower(rand.Text()[:8])}, options)
	}
	return nil
}

// scopeOptions makes a scope for a trial, since only that shows whether a sandbox lets the request through.
var scopeOptions = sync.OnceValue(func() []string {
	manager := "--system"
	if uid := os.Geteuid(); !Running() || uid != 0 && !lingers(strconv.Itoa(uid)) {
		return nil
	} else if uid != 0 {
		manager = "--user"
	}
	options := []string{manager, "--scope", "--collect", "--quiet", "--no-ask-password", "--description=Worker for guard's jobs"}
	// By default, the OOM kill of one job stops the whole scope. A systemd that rejects the property never does that.
	for _, last := range [][]string{{"--property=OOMPolicy=continue", "--"}, {"--"}} {
		if _, err := ask("systemd-run", slices.Concat(options, last, []string{"/bin/sh", "-c", ":"})...); err == nil {
			return slices.Concat(options, last)
		}
	}
	return nil
})

// End is how systemd is going to kill all that this process leaves behind.
type End struct {
	// When completes "systemd kills it ...".
	When string
	// Linger is a command after which Scope works. It is empty if lingering would not help.
	Linger string
	// Service is the start of a command that runs the rest as this user, in a service of its own.
	Service string
}

// OwnEnd is nil unless the end is known to come. A service that runs until someone stops it has none.
var OwnEnd = sync.OnceValue(func() *End {
	unit, uid := Own(), strconv.Itoa(os.Geteuid())
	end, service := &End{When: "at logout", Service: "sudo systemd-run --uid=" + uid}, map[string]string{}
	isService := strings.HasSuffix(unit.Name, ".service")
	if isService {
		service = properties("systemctl", "--"+map[bool]string{false: "system", true: "user"}[unit.InUserManager], "show", "--", unit.Name)
	}
	if isService && endsSoon(service) {
		end.When = "when " + unit.Name + " ends"
	} else if !unit.EndsAtLogout() && !unit.isKilledAtLogout() {
		return nil
	}
	switch {
	case isDynamic(uid):
		directories := strings.NewReplacer("/var/lib/", "", ":", " ").Replace(os.Getenv("STATE_DIRECTORY"))
		end.Service = fmt.Sprintf("sudo systemd-run -p DynamicUser=yes -p User=%s -p StateDirectory='%s'",
			cmp.Or(service["User"], os.Getenv("USER")), cmp.Or(service["StateDirectory"], directories))
	// ProtectHome also hides /run/user, and with it the user's manager.
	case uid != "0" && service["ProtectHome"] != "yes" && service["ProtectHome"] != "tmpfs" && !lingers(uid):
		end.Linger = "sudo loginctl enable-linger " + uid
		if account, err := user.LookupId(uid); err == nil {
			end.Linger = "sudo loginctl enable-linger " + account.Username
		}
	}
	return end
})

// isDynamic reports whether DynamicUser= made this user. It looks for systemd's lock on the id,
// since D-Bus turns such a user away where libnss-systemd is not installed.
func isDynamic(uid string) bool {
	_, err := os.Lstat("/run/systemd/dynamic-uid/" + uid)
	return err == nil
}

// endsSoon judges this process's service by its properties, and by two variables that serve where those cannot be read.
func endsSoon(service map[string]string) bool {
	self := strconv.Itoa(os.Getpid())
	switch {
	case service["KillMode"] == "process", service["KillMode"] == "none":
		return false
	case service["ActiveState"] == "deactivating":
		return true
	case service["RemainAfterExit"] == "yes", service["ExitType"] == "cgroup":
		return false
	}
	return service["Type"] == "oneshot" || strings.Contains(service["TriggeredBy"], ".timer") || os.Getenv("TRIGGER_UNIT") != "" ||
		service["MainPID"] == self || os.Getenv("SYSTEMD_EXEC_PID") == self
}

func (u Unit) isKilledAtLogout() bool {
	if !strings.HasPrefix(u.Name, "session-") {
		return false
	}
	answer, _ := ask("busctl", "get-property", "org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager",
		"KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers")
	// With the usual settings, the user's name does not matter.
	return !strings.HasPrefix(answer, "b false\nas 0\n") && killsUser(answer, properties("loginctl", "show-user", u.Owner, "--property=Name")["Name"])
}

// killsUser applies the three settings as logind.conf(5) describes. busctl prints them as in: b true, as 0, as 1 "ann".
func killsUser(settings, name string) bool {
	lines := strings.Split(settings, "\n")
	if len(lines) < 3 {
		return false
	}
	everyone, only, excluded := lines[0], lines[1], lines[2]
	switch {
	case strings.Contains(excluded, strconv.Quote(name)), excluded == "as 0" && name == "root":
		return false
	case only != "as 0":
		return strings.Contains(only, strconv.Quote(name))
	}
	return everyone == "b true"
}
