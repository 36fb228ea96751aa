package vmtest

import (
	"strings"
	"testing"
)

// attempt schedules a job for an hour ahead, and leaves the call's output and status in files.
const attempt = `cd /scene; status=0; guard schedule --key job --in 1h -- /usr/local/bin/mark ran >said 2>&1 || status=$?; echo $status >status`

const sandbox = "-p ProtectSystem=strict -p ReadWritePaths=/scene -p StateDirectory=scene -p PrivateTmp=yes -p PrivateNetwork=yes " +
	"-p NoNewPrivileges=yes -p SystemCallFilter=@system-service"

// caller is a place from which people call guard.
type caller struct {
	name string
	// call makes the attempt, and returns when systemd has cleaned up after it.
	call func(s stage, user string)
	// refused are the users for whom no worker would last.
	refused string
	// stateDir is empty for the user's own.
	stateDir string
}

func loggingIn(s stage, user, script string) {
	s.t.Helper()
	s.sh(login(user, script))
	s.untilLoggedOut()
}

func untilEnded(s stage, unit string) {
	s.t.Helper()
	s.until("[ -s status ] && ! systemctl is-active " + unit + " | grep -qE '^(active|deactivating)'")
}

func callers() []caller {
	return []caller{
		{name: "login", call: func(s stage, user string) { loggingIn(s, user, attempt) }},
		{name: "login_that_is_cleaned_up", refused: bob, call: func(s stage, user string) {
			s.killAtLogout()
			loggingIn(s, user, attempt)
		}},
		{name: "sudo", refused: bob, call: func(s stage, user string) {
			s.killAtLogout()
			loggingIn(s, admin, "sudo -u "+user+" sh -c "+quote(attempt))
		}},
		{name: "cron", call: func(s stage, user string) {
			// cron takes the lack of its file in /run for a boot, which spares a wait for the next minute.
			s.sh("echo " + quote("@reboot "+user+" "+attempt) + " >/etc/cron.d/scene; rm /run/crond.reboot; systemctl restart cron")
			s.until("[ -s status ]")
			s.sh("systemctl restart cron")
		}},
		{name: "timer", refused: bob, call: func(s stage, user string) {
			s.sh(service("scene-tick", user, "--on-active=1ms --timer-property=AccuracySec=1ms", attempt))
			untilEnded(s, "scene-tick")
		}},
		{name: "oneshot", refused: bob, call: func(s stage, user string) { s.sh(oneshot(user, "", attempt)) }},
		{name: "oneshot_of_the_users_manager", refused: bob, call: func(s stage, user string) {
			loggingIn(s, user, "systemd-run --user --quiet --wait -p Type=oneshot sh -c "+quote(strings.ReplaceAll(attempt, "$", "$$")))
		}},
		{name: "sandboxed", refused: bob, stateDir: "/var/lib/scene/guard", call: func(s stage, user string) {
			s.sh(oneshot(user, sandbox+" -p ProtectHome=read-only", attempt))
		}},
		{name: "sandboxed_away_from_the_users_manager", refused: ann + " " + bob, stateDir: "/var/lib/scene/guard", call: func(s stage, user string) {
			s.sh(oneshot(user, sandbox+" -p ProtectHome=yes", attempt))
		}},
		{name: "long-running", call: func(s stage, user string) {
			s.sh(service("scene-daemon", user, "", attempt+"; exec sleep infinity"))
			s.until("[ -s status ]")
		}},
	}
}

func TestEveryCallersJobRunsOrIsRefusedWithACure(t *testing.T) {
	for _, c := range callers() {
		for _, user := range []string{root, ann, bob} {
			t.Run(c.name+"/"+user, func(t *testing.T) {
				s := scene(t)
				c.call(s, user)
				if strings.Contains(c.refused, user) {
					s.prints("cat status", "125")
					s.prints("find /root /home /var/lib/scen[e] -path '*/queue/*' -type f 2>/dev/null || :", "")
					s.followCure(s.sh("cat said; rm status"))
					c.call(s, user)
				}
				s.prints("cat status; grep -i warning said || :; ls", "0\nsaid\nstatus")
				s.passTime("+1 hour")
				// No call of guard comes before this, since one might start a worker.
				s.cgroupOf("ran")
				s.sh(as(user, "GUARD_STATE_DIR="+c.stateDir+" guard wait job"))
			})
		}
	}
}

// followCure runs the command that ends a refusal.
func (s stage) followCure(refusal string) {
	s.t.Helper()
	_, cure, found := strings.Cut(refusal, ": sudo ")
	if !found {
		s.t.Fatalf("there is no cure in: %s", refusal)
	}
	s.sh(cure)
	if strings.Contains(cure, " worker") {
		s.until("journalctl -qb -u 'run-*' _PID=$(pgrep -nx guard || echo 0) | grep -q 'is ready'")
	} else {
		s.until("systemctl -q is-active user@$(id -u " + cure[strings.LastIndex(cure, " ")+1:] + ")")
	}
}

func TestDeferIsRefusedOrKeptLikeSchedule(t *testing.T) {
	s := scene(t)
	const twice = "for name in first second; do guard run --defer --key k --cooldown 1h -- mark $name; done"
	s.exits(125, oneshot(bob, "", twice), "loginctl enable-linger bob")
	s.prints(as(bob, "guard jobs --all | grep -c mark || :; rm first"), "0")
	s.sh(oneshot(ann, "", twice))
	s.passTime("+1 hour")
	s.cgroupOf("second")
}

func TestServiceWhoseMainProcessIsTheCallIsKnownToEnd(t *testing.T) {
	s := scene(t)
	s.exits(125, "systemd-run --quiet --pipe --collect --uid=bob guard schedule --in 1h true", "loginctl enable-linger bob")
	s.sh(oneshot(bob, "", "guard schedule --no-worker --in 1h true"))
}

func TestDynamicUsersCureWorks(t *testing.T) {
	s := scene(t)
	const call = "systemd-run --quiet --pipe --collect --unit=scene-dynamic -p Type=oneshot -p DynamicUser=yes -p StateDirectory=scene " +
		"guard schedule --in 1h -- touch /var/lib/scene/ran"
	s.followCure(s.exits(125, call))
	s.sh(call)
	s.passTime("+1 hour")
	s.until("[ -e /var/lib/scene/ran ]")
}

func TestWorkerThatStopsAtLogoutIsNotReliedOn(t *testing.T) {
	s := scene(t)
	const startUnit = "systemctl --user start guard-worker; until journalctl --user -qb _PID=$(systemctl --user show -P MainPID guard-worker) | grep -q 'is ready'; do sleep 0.3; done; "
	loggingIn(s, bob, startUnit+attempt)
	s.prints("cat status", "0")
	s.sh(as(bob, "guard cancel job"))
	s.until("! pgrep -x guard")
	s.killAtLogout()
	loggingIn(s, bob, startUnit+attempt)
	s.prints("cat status", "125")
}

func TestStrandedJobIsStartedOnlyByACallThatItsWorkerOutlives(t *testing.T) {
	s := scene(t)
	s.sh(service("scene-daemon", bob, "", attempt+"; exec sleep infinity"))
	s.until("[ -s status ]")
	s.sh("systemctl stop scene-daemon")
	s.passTime("+1 hour")
	s.sh(oneshot(bob, "", "guard run --key other -- true; ! pgrep -x guard"))
	s.sh(as(bob, "guard run --key other -- true; ! pgrep -x guard"))
	s.exits(1, as(bob, "guard check"), "overdue")
	s.sh(login(bob, "guard run --key other -- true"))
	s.cgroupOf("ran")
	s.sh(as(bob, "guard wait job; guard check"))
}
