package e2e

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

func TestTheCooldownOfARunThatARebootEndedCountsFromTheBoot(t *testing.T) {
	t.Parallel()
	var uptime unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime); err != nil {
		t.Fatal(err)
	}
	// This cooldown has passed if it counts from the boot, and not if it counts from the call that finds the run dead.
	cooldown := "--cooldown " + time.Duration(uptime.Nano()).Truncate(time.Second).String()
	for boot, status := range map[string]int{"an-earlier-boot": 0, pid.BootID(): 75} {
		s := newSandbox(t)
		run := s.hold("first", "--key", "k")
		command := s.processIn("first.in")
		s.untilHolds("k", command)
		run.crash()
		s.open("first")
		s.until("the command has ended", func() bool { return !strings.Contains(s.guard("status", "k").stdout, "gate") })
		s.editRecord("k", func(record string) string { return strings.ReplaceAll(record, pid.BootID(), boot) })
		s.age("k", time.Duration(uptime.Nano())+time.Hour)
		s.ask(cooldown).exits(status)
	}
}
