package proc

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
)

func endedContext() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestTheEndOfTheContextStopsTheChildWithTheChosenSignal(t *testing.T) {
	for chosen, want := range map[syscall.Signal]syscall.Signal{0: syscall.SIGTERM, syscall.SIGUSR2: syscall.SIGUSR2} {
		child := startScript(t, "sleep 999 & echo $! >&2; wait", Setup{Stoppable: true})
		descendant := child.process(t)
		exit := child.Wait(endedContext(), Limits{Signal: chosen, KillAfter: time.Hour})
		if !exit.Cancelled || exit.TimedOut || exit.Signal != want || descendant.Liveness() != pid.Dead {
			t.Errorf("with %v: %+v, and the descendant is %v", chosen, exit, descendant.Liveness())
		}
	}
}

func TestKillAfterForeverLetsTheChildFinish(t *testing.T) {
	child := startScript(t, "trap 'sleep 0.1; exit 7' TERM; echo >&2; read -r line", Setup{Stoppable: true})
	child.line(t)
	if exit := child.Wait(endedContext(), Limits{KillAfter: math.MaxInt64}); exit.Status != 7 {
		t.Errorf("got %+v", exit)
	}
}

func TestALostLeaseKillsDespiteKillAfterForever(t *testing.T) {
	child := startScript(t, "trap '' TERM; echo >&2; read -r line", Setup{Stoppable: true})
	child.line(t)
	lost := make(chan time.Time, 1)
	lost <- time.Now()
	if exit := child.Wait(endedContext(), Limits{KillAfter: math.MaxInt64, Lost: lost}); !exit.Lost || exit.Signal != syscall.SIGKILL {
		t.Errorf("got %+v", exit)
	}
}

// leaveGroup prints its pid from a group of its own, and lasts as long as the script's stdin.
const leaveGroup = `exec 3<&0; perl -e 'setpgrp; print STDERR "$$\n"; <STDIN>' <&3 & wait`

func TestAnExemptDescendantOutlivesAStop(t *testing.T) {
	var worker pid.Identity
	child := startScript(t, leaveGroup, Setup{Stoppable: true, Exempt: func(p pid.Process) bool { return p.PID == worker.PID }})
	worker = child.process(t)
	if exit := child.Wait(endedContext(), Limits{}); exit.Signal == 0 || worker.Liveness() != pid.Alive {
		t.Errorf("got %+v, and the worker is %v", exit, worker.Liveness())
	}
}

func TestStopOrphanReturnsWhenItsContextEnds(t *testing.T) {
	_, deaf := startOrphan(t, "trap '' TERM; echo $$; read -r line", 1)
	StopOrphan(endedContext(), deaf[0], Limits{KillAfter: math.MaxInt64}, nil)
	if deaf[0].Liveness() != pid.Alive {
		t.Error("it was killed")
	}
}

func TestOnlyAShortageIsTransient(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux refuses to run a file that is being written")
	}
	path := filepath.Join(t.TempDir(), "program")
	writing, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o755)
	if err != nil {
		t.Fatal(err)
	}
	defer writing.Close()
	for path, want := range map[string]bool{path: true, path + "-missing": false} {
		_, err := Start(Program{Path: path, Args: []string{path}}, Setup{Signals: quietSignals()})
		if failure, ok := errors.AsType[*StartError](err); !ok || failure.Transient != want {
			t.Errorf("%s gave %#v, want transient %t", path, err, want)
		}
	}
}

func TestASignalReachesDescendantsThatAStopIsWaitingFor(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux adopts orphans")
	}
	signals := quietSignals()
	child := startScript(t, `exec 3<&0; (trap '' TERM; echo >&2; read -r line <&3) & wait`, Setup{Stoppable: true, Signals: signals})
	child.line(t)
	go func() {
		for syscall.Kill(child.Identity.PID, 0) == nil {
			time.Sleep(time.Millisecond)
		}
		signals.received <- syscall.SIGUSR1
	}()
	if exit := child.Wait(endedContext(), Limits{KillAfter: math.MaxInt64}); exit.Signal != syscall.SIGTERM {
		t.Errorf("got %+v", exit)
	}
}

func TestAChildDoesNotStartWithoutACompanionThatAShortageKeptAway(t *testing.T) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	// A companion's socket needs descriptors, and a shortage must not pass for a missing shell.
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	err := (&Child{setup: Setup{Tether: "mark"}, ownGroup: true}).startCompanions()
	_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
	if !IsShortage(err) {
		t.Errorf("got %v", err)
	}
}
