package vmtest

import (
	"testing"
	"time"
)

func TestJobsAndRulesOutlastTheMachine(t *testing.T) {
	for _, ending := range []struct {
		name string
		end  func() error
		// What the job that was running has written, and what waiting for it exits with.
		busyWrote  string
		busyStatus int
	}{
		{"reboot", func() error { return guest.shutDown() }, "got", 143},
		{"power_cut", func() error { guest.cutPower(); return nil }, "started", 125},
	} {
		t.Run(ending.name, func(t *testing.T) {
			s := scene(t)
			s.passTime("08:00 tomorrow")
			// Of these rules, the cooldown is the shortest that is worth a sync.
			s.sh(service("scene-nightly", root, "", "exec guard run --key nightly --cooldown 65s -- terms nightly"))
			s.sh(oneshot(root, "", "guard schedule --key busy --in 0 terms busy"))
			s.until("[ -s busy ] && [ -s nightly ]")
			s.sh(login(admin, `guard wait "$(guard schedule --in 0 true)"`) + "; sync")
			// Only guard's own syncs carry what follows through a power cut.
			for _, user := range []string{root, ann, bob} {
				s.sh(login(user, "guard schedule --key due --in 1h mark due-"+user+"; guard schedule --key later --in 5h mark later-"+user))
			}
			s.sh(login(ann, "guard schedule --state-dir '/home/ann/other $tate' --in 1h mark elsewhere"))
			s.sh("guard run --key daily --once-per day true; guard pause held")

			s.restart(ending.end, 2*time.Hour)

			for _, name := range []string{"due-root", "due-ann", "elsewhere"} {
				s.cgroupOf(name)
			}
			s.sh("[ ! -e due-bob ]; ! pgrep -u bob")
			s.exits(1, as(bob, "guard check"), "overdue")
			// A job of this boot must not be left to the worker that stops at the logout.
			s.sh(login(bob, "until [ -s due-bob ]; do sleep 0.3; done; guard wait due; guard schedule --in 3h mark fresh"))
			s.prints(login(admin, "systemctl --user show -P ConditionResult -P ExecMainStartTimestampMonotonic guard-resume | sort"), "0\nno")
			s.untilLoggedOut()

			s.exits(ending.busyStatus, "guard wait busy")
			s.exits(0, "grep -c started busy; tail -n 1 busy", "1\n"+ending.busyWrote)
			s.exits(75, "guard run --key daily --once-per day true")
			s.exits(75, "guard run --key held true")
			s.sh("[ ! -e later-root ]")
			// This is the first call to notice that the run has ended.
			s.until("read -d . uptime </proc/uptime && ((uptime > 66))")
			s.sh("guard run --key nightly --cooldown 65s true")

			s.passTime("+3 hours")
			for _, name := range []string{"later-root", "later-ann", "later-bob", "fresh"} {
				s.cgroupOf(name)
			}
			s.until("! pgrep -x guard")
		})
	}
}

func TestNoProcessStartsForAUserWhoseJobsHaveEnded(t *testing.T) {
	s := scene(t)
	s.sh(`guard wait "$(guard schedule --in 0 true)"; guard cancel "$(guard schedule --in 1h true)"
export GUARD_STATE_DIR=/scene/state; guard wait "$(guard schedule --in 0 true)"`)
	s.until("! pgrep -x guard")
	s.prints("systemctl start guard-resume; systemctl show -P ConditionResult guard-resume", "no")
}

func TestPackageIsReplacedAndRemovedUnderAWorker(t *testing.T) {
	s := scene(t)
	t.Cleanup(func() { s.sh("dpkg -i /usr/local/guard.deb") })
	s.sh(oneshot(ann, "", "guard schedule --in 1h mark first; guard schedule --in 2h mark second"))
	s.sh("dpkg -i /usr/local/guard.deb")
	s.passTime("+1 hour")
	s.cgroupOf("first")
	s.sh("apt-get remove -y guard-cli")
	s.prints("find /etc /usr/lib/systemd /var/lib/systemd -name '*guard*'; find /root /home -path '*/systemd/*guard*'", "")
	s.passTime("+1 hour")
	s.cgroupOf("second")
	// A running manager remembers the stopped guard-resume until its next reload, but the worker's scope must go.
	s.until("! " + as(ann, "systemctl --user list-units --all") + " | grep -q guard-worker")
}
