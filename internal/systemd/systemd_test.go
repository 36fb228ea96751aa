package systemd

import (
	"os"
	"strconv"
	"testing"
)

func TestUnitIsReadFromTheCgroup(t *testing.T) {
	const manager = "0::/user.slice/user-1000.slice/user@1000.service/"
	for cgroups, want := range map[string]struct {
		unit    Unit
		service string
	}{
		"":                  {},
		"0::/\n":            {},
		"0::/docker/4f3a\n": {},
		"0::/system.slice/web.service/workers/inner.scope\n":                       {Unit{Name: "web.service"}, "web.service"},
		"0::/system.slice/_cpu.service\n":                                          {Unit{Name: "cpu.service"}, "cpu.service"},
		"0::/system.slice/user-sync.service\n":                                     {Unit{Name: "user-sync.service"}, "user-sync.service"},
		"0::/system.slice/guard-resume.service\n":                                  {Unit{Name: "guard-resume.service"}, ""},
		"10:memory:/other.service\n1:name=systemd:/system.slice/a.service\n0::/\n": {Unit{Name: "a.service"}, "a.service"},
		"0::/user.slice/user-1000.slice/session-3.scope\n":                         {Unit{Name: "session-3.scope", Owner: "1000"}, ""},
		manager + "app.slice/web.service\n":                                        {Unit{"web.service", "1000", true}, "user/web.service"},
		manager + "user-apps.slice/terminal.scope\n":                               {Unit{"terminal.scope", "1000", true}, ""},
	} {
		if got := unitOf(cgroups); got != want.unit || got.Service() != want.service {
			t.Errorf("%q is %+v with service %q, want %+v", cgroups, got, got.Service(), want)
		}
	}
}

func TestWhichServicesAreKnownToEnd(t *testing.T) {
	t.Setenv("TRIGGER_UNIT", "")
	t.Setenv("SYSTEMD_EXEC_PID", "")
	for _, c := range []struct {
		service map[string]string
		ends    bool
	}{
		{map[string]string{}, false},
		{map[string]string{"Type": "simple", "TriggeredBy": "web.socket", "MainPID": "1"}, false},
		{map[string]string{"Type": "simple", "TriggeredBy": "nightly.timer"}, true},
		{map[string]string{"Type": "simple", "MainPID": strconv.Itoa(os.Getpid())}, true},
		{map[string]string{"Type": "simple", "MainPID": strconv.Itoa(os.Getpid()), "ExitType": "cgroup"}, false},
		{map[string]string{"Type": "oneshot"}, true},
		{map[string]string{"Type": "oneshot", "KillMode": "process"}, false},
		{map[string]string{"Type": "oneshot", "RemainAfterExit": "yes"}, false},
		{map[string]string{"Type": "oneshot", "RemainAfterExit": "yes", "ActiveState": "deactivating"}, true},
	} {
		if got := endsSoon(c.service); got != c.ends {
			t.Errorf("%v ends: %t", c.service, got)
		}
	}
	t.Setenv("TRIGGER_UNIT", "nightly.timer")
	if !endsSoon(nil) {
		t.Error("a timer's service that cannot be asked about is not known to end")
	}
}

func TestWhoseProcessesAreKilledAtLogout(t *testing.T) {
	for _, c := range []struct {
		settings, name string
		killed         bool
	}{
		{"", "ann", false},
		{"b false\nas 0\nas 0\n", "ann", false},
		{"b true\nas 0\nas 0\n", "ann", true},
		{"b true\nas 0\nas 0\n", "root", false},
		{"b true\nas 0\nas 1 \"ann\"\n", "root", true},
		{"b true\nas 0\nas 2 \"bob\" \"ann\"\n", "ann", false},
		{"b true\nas 1 \"anne\"\nas 0\n", "ann", false},
		{"b false\nas 1 \"ann\"\nas 0\n", "ann", true},
	} {
		if got := killsUser(c.settings, c.name); got != c.killed {
			t.Errorf("%q kills %s: %t", c.settings, c.name, got)
		}
	}
}
