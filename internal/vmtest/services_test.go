package vmtest

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestJobIsNeverPutInAnotherService(t *testing.T) {
	for _, user := range []string{root, ann, bob} {
		t.Run(user, func(t *testing.T) {
			s := scene(t)
			s.sh(service("scene-web", user, "-p MemoryMax=60M -p IOSchedulingClass=idle -p OOMScoreAdjust=500",
				"guard schedule --key cleanup --in 1d true; mark web; exec sleep infinity"))
			s.cgroupOf("web")
			s.sh(service("scene-billing", user, "", `
guard schedule --key later --in 1h mark later
guard schedule --key big --in 0 -c '(ionice; cat /proc/self/oom_score_adj) >inherited; dd if=/dev/zero of=/dev/null bs=100M count=1 && mark big'
exec sleep infinity`))
			if cgroup := s.cgroupOf("big"); strings.Contains(cgroup, "scene-web") {
				t.Errorf("the job ran in %s", cgroup)
			}
			s.prints("cat inherited", s.sh("ionice; echo 0"))
			s.sh("systemctl is-active scene-web; systemctl stop scene-web")
			s.passTime("+1 hour")
			s.cgroupOf("later")
		})
	}
}

func TestOOMKillOfOneJobSparesTheOthers(t *testing.T) {
	for _, place := range []struct{ name, user, start, cgroup string }{
		{"scope", root, "", "/guard-worker-"},
		{"worker_unit", ann, "systemctl --user start guard-worker; until guard schedule --no-worker --in 1d true 2>&1 | grep -c 'no worker' | grep -qx 0; do sleep 0.3; done", "/guard-worker.service"},
		{"resume_unit", root, "guard schedule --no-worker --in 0 --key first terms first; systemctl start guard-resume; until [ -s first ]; do sleep 0.3; done", "/guard-resume.service"},
	} {
		t.Run(place.name, func(t *testing.T) {
			s := scene(t)
			s.sh(as(place.user, place.start+"\nguard schedule --key innocent --in 0 -c 'mark where; exec terms innocent'"))
			cgroup := s.cgroupOf("where")
			if !strings.Contains(cgroup, place.cgroup) {
				t.Fatalf("the job ran in %s", cgroup)
			}
			s.until("[ -s innocent ]")
			s.sh("echo 100M >/sys/fs/cgroup" + cgroup + "/memory.max")
			s.exits(137, as(place.user, `guard wait "$(guard schedule -q --in 0 tail /dev/zero)"`))
			// By the time that this job has run, systemd has long heard of the kill.
			s.sh(as(place.user, `guard wait "$(guard schedule -q --in 2s mark after)"`))
			s.prints("cat after innocent", cgroup+"\nstarted")
		})
	}
}

func TestStateOfAServiceWithNoLastingHome(t *testing.T) {
	const daily = " guard run --key k --once-per day -- echo ran"
	start := func(properties string) string {
		return "systemd-run --quiet --pipe --collect --unit=scene-state " + properties + daily
	}
	for _, properties := range []string{"-p DynamicUser=yes", "-p ProtectHome=tmpfs", "-p ProtectHome=tmpfs --uid=ann", "-p ProtectHome=yes", "-p TemporaryFileSystem=/root"} {
		t.Run(properties, func(t *testing.T) {
			s := scene(t)
			s.passTime("12:00 tomorrow")
			s.exits(125, start(properties))
			s.prints(start(properties+" -p StateDirectory=scene"), "ran")
			s.exits(75, start(properties+" -p StateDirectory=scene"))
		})
	}
	t.Run("a home that serves", func(t *testing.T) {
		s := scene(t)
		s.passTime("12:00 tomorrow")
		s.prints(start("--uid=ann -p StateDirectory=scene"), "ran")
		s.exits(75, as(ann, daily))
	})
	t.Run("a sandbox that is lifted", func(t *testing.T) {
		s := scene(t)
		s.passTime("12:00 tomorrow")
		s.prints(start("-p ProtectHome=yes -p StateDirectory=scene"), "ran")
		s.exits(75, start("-p StateDirectory=scene"))
	})
}

// installExamples installs the units of the manual's page, each of which begins with its path in a comment.
func (s stage) installExamples() {
	s.t.Helper()
	page, err := os.ReadFile("../../docs/systemd.md")
	s.must(err)
	for _, unit := range regexp.MustCompile("(?s)```ini\n# (/etc/\\S+)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		s.sh(fmt.Sprintf("printf %%s %s >%s", quote(unit[2]), unit[1]))
	}
	s.sh(`printf '#!/bin/sh\necho ran >>/scene/backups\n' >/usr/local/bin/backup; printf '#!/bin/sh\nexec terms /scene/importer\n' >/usr/local/bin/importer
chmod +x /usr/local/bin/*; systemctl daemon-reload`)
	s.t.Cleanup(func() {
		s.sh("systemctl disable --now backup.timer importer.service; rm /etc/systemd/system/{backup,importer}.*; systemctl daemon-reload")
	})
	s.prints("systemd-analyze verify --man=no backup.timer backup.service importer.service", "")
}

func TestExampleTimerBacksUpOnceADay(t *testing.T) {
	s := scene(t)
	s.installExamples()
	s.passTime("03:30 tomorrow")
	s.sh("systemctl enable --now backup.timer")
	for _, step := range []struct{ span, backups string }{{"+1 hour", "1"}, {"+1 hour", "1"}, {"+1 day", "2"}} {
		before := s.sh("systemctl show -P ExecMainExitTimestampMonotonic backup")
		s.passTime(step.span)
		s.until("! systemctl show -P ExecMainExitTimestampMonotonic backup | grep -qxE '0|" + before + "'")
		s.prints("systemctl show -P Result backup; wc -l <backups", "success\n"+step.backups)
	}
}

func TestExampleServiceGetsOneTermAtEachStop(t *testing.T) {
	s := scene(t)
	s.installExamples()
	for range 5 {
		s.sh("rm -f importer; systemctl start importer")
		s.until("[ -s importer ]")
		s.prints("systemctl stop importer; cat importer; systemctl show -P Result importer", "started\ngot 1 TERM\nsuccess")
	}
}

func TestFrozenHolderIsNamedAndFrozenWaiterIsPassed(t *testing.T) {
	s := scene(t)
	s.sh(service("scene-holder", root, "", "exec guard run --key k -- terms holder"))
	s.until("[ -s holder ]")
	s.sh(service("scene-waiter", root, "", "exec guard run --key k --wait forever -- mark waiter"))
	s.until(`guard status k --json | grep -qE '"waiting": ?1'`)
	s.sh("systemctl freeze scene-holder scene-waiter")
	if output, status := s.try("timeout 120 guard cancel k"); status == 0 || status == 124 || !strings.Contains(output, "frozen") {
		t.Errorf("cancel exited %d: %s", status, output)
	}
	s.sh("systemctl thaw scene-holder; systemctl stop scene-holder")
	s.sh("guard run --key k -- true; [ ! -e waiter ]; systemctl thaw scene-waiter")
	s.cgroupOf("waiter")
}

func TestJobKeepsItsTimeOnTheClockWhenThatIsSetBack(t *testing.T) {
	s := scene(t)
	s.sh("guard schedule --in 30m mark before")
	s.passTime("-1 hour")
	s.sh("guard schedule --in 45m mark after")
	s.passTime("+45 minutes")
	s.cgroupOf("after")
	s.sh("[ ! -e before ]")
	s.passTime("+45 minutes")
	s.cgroupOf("before")
}
