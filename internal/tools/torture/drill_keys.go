//go:build linux

package main

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"guard/internal/tools/torture/checker"
)

// grace is how long a free key may keep a caller out. Redis gets a lease more, as it knows the dead and the stopped only by their silence.
const grace = 5 * time.Second

func (d *drill) stopWaiter() error {
	holder, _, err := d.beginHolder(plain)
	if err != nil {
		return err
	}
	waiter := d.beginRun(checker.Run, command{habit: plain}, "--wait", oneOf(d.dice, "forever", "1h"))
	if err := d.freeKeyBehind(waiter, holder); err != nil {
		return err
	}
	d.finish(waiter)
	return nil
}

func (d *drill) stopWorker() error {
	holder, _, err := d.beginHolder(plain)
	if err != nil {
		return err
	}
	worker := d.beginWorker(false)
	job, err := d.schedule(d.name)
	if err != nil {
		return err
	}
	if err := d.freeKeyBehind(worker, holder); err != nil {
		return err
	}
	d.expectToRun(worker, job)
	return nil
}

// freeKeyBehind stops the first in line, ends the holder, and expects others to get the key. Then it continues the first.
func (d *drill) freeKeyBehind(first, holder *launched) error {
	if !d.awaitLine(1, first, holder) {
		return errors.New("nobody came to stand in line")
	}
	// A caller that is in line already must notice the stop, as well as one that comes after it.
	var second *launched
	if d.percent(40) {
		second = d.beginProbe(d.admissionTime() + time.Second)
		d.awaitLine(2, first, second, holder)
	}
	time.Sleep(d.between(0, 20*ms))
	defer first.process.signal(syscall.SIGCONT)
	// A guard that is stopped in mid-update may hold up its shard, and one that got in before the stop holds the key.
	if !freeze(first.process) || first.process.locksAShard() || !holder.process.signal(syscall.SIGTERM) {
		return errors.New("the first in line was not stopped while it only waited")
	}
	d.finish(holder)
	d.expectAdmission(second)
	return nil
}

// awaitLine gives up if one of these calls ends.
func (d *drill) awaitLine(length int, calls ...*launched) (formed bool) {
	eventually(func() bool {
		status, _ := ask[struct{ Waiting int }](d, "status", d.name)
		formed = status.Waiting >= length
		return formed || slices.ContainsFunc(calls, (*launched).ended)
	})
	return formed
}

func (d *drill) admissionTime() time.Duration {
	if d.onRedis() {
		return grace + d.lease
	}
	return grace
}

func (d *drill) beginProbe(wait time.Duration) *launched {
	p := d.planRun(checker.Probe, command{habit: plain})
	if wait > 0 {
		p.Wait, p.Args = wait, append(p.Args, "--wait", spell(wait))
	}
	return d.begin(p)
}

// expectAdmission asks for a key that has just come free, by waiting or by calling again and again.
// It begins with the probe that is under way, unless that is nil.
func (d *drill) expectAdmission(probe *launched) {
	vacancy := checker.Vacancy{Key: d.name, Despite: d.fault, Due: now() + d.admissionTime()}
	wait := oneOf(d.dice, 0, d.admissionTime())
	for storeFaults := 0; ; probe = nil {
		if probe == nil {
			probe = d.beginProbe(wait)
		}
		call := d.finish(probe)
		// A loaded Redis may fail a call after it has given it the slot, which is then taken for a lease.
		if d.onRedis() && call.Status == statusGuardFailed && storeFaults < drillTries {
			storeFaults++
			vacancy.Due = max(now()+d.admissionTime(), call.Launched+call.Wait+1)
		}
		if call.Status == 0 || vacancy.Covers(call) {
			break
		}
		time.Sleep(250 * ms)
	}
	d.locked(func() { d.evidence.Vacancies = append(d.evidence.Vacancies, vacancy) })
}

// beginOrphan kills a guard whose command would run far beyond its timeout.
func (d *drill) beginOrphan() (orphan process, overrun checker.Overrun, err error) {
	// A slow machine needs longer to get the kill in before the timeout.
	overrun.Timeout = d.between(300*ms, 800*ms).Truncate(ms) + time.Duration(d.try)*time.Second
	guard, orphan, err := d.beginHolder(oneOf(d.dice, plain, closing, stubborn), "--timeout", spell(overrun.Timeout), "--kill-after", "50ms")
	if err != nil {
		return orphan, overrun, err
	}
	guard.process.signal(syscall.SIGKILL)
	overrun.Guard = d.finish(guard)
	if overrun.Guard.Status != checker.Killed || overrun.Guard.Ended >= overrun.Guard.Launched+overrun.Timeout {
		return orphan, overrun, errors.New("the timeout came before the kill")
	}
	return orphan, overrun, nil
}

func awaitDeadline(o checker.Overrun) { time.Sleep(o.Guard.Ended + o.Timeout + 10*ms - now()) }

func (d *drill) killBeforeTimeout() error {
	orphan, overrun, err := d.beginOrphan()
	if err != nil {
		return err
	}
	if d.onRedis() {
		// There the command dies with its guard.
		d.expectAdmission(nil)
		return nil
	}
	// The first call must leave the command alone, and the second must end it.
	d.finish(d.beginProbe(0))
	awaitDeadline(overrun)
	d.finish(d.beginProbe(0))
	overrun.Survived = orphan.alive()
	history, err := ask[[]struct{ Outcome string }](d, "history", d.name)
	if err != nil {
		return err
	}
	for _, entry := range history {
		overrun.Outcomes = append(overrun.Outcomes, entry.Outcome)
	}
	d.locked(func() { d.evidence.Overruns = append(d.evidence.Overruns, overrun) })
	return nil
}

// recyclePID tempts a call to end an overdue command that is dead already, and whose pid a bystander has.
func (d *drill) recyclePID() error {
	orphan, overrun, err := d.beginOrphan()
	if err != nil {
		return err
	}
	orphan.signal(syscall.SIGKILL)
	// This wait also gives the heir a later start time than the orphan, as any real heir has.
	awaitDeadline(overrun)
	eventually(func() bool { return !orphan.alive() })
	heir, err := newHeir(orphan.pid)
	if err != nil {
		return err
	}
	d.expectAdmission(nil)
	d.dismissBystander(heir)
	return nil
}

// stopPastLease stops a guard but not its command, which goes on writing after another run has taken the key.
// Only the fence can then keep the two apart. The guard must end its command when it wakes.
func (d *drill) stopPastLease() error {
	holder, stale, err := d.beginHolder(plain)
	if err != nil {
		return err
	}
	if !freeze(holder.process) {
		return errors.New("the holder ended before it was stopped")
	}
	successor := d.finish(d.beginRun(checker.Run, command{life: 50 * ms, habit: plain}, "--wait", spell(patience/2)))
	if successor.Status != 0 {
		return fmt.Errorf("the successor exited %d: %s", successor.Status, successor.Stderr)
	}
	wroteLate := func(m checker.Mark) bool { return m.Call == holder.id && m.At > successor.Ended }
	eventually(func() bool {
		marks, _ := readMarks(d.commandLog())
		return slices.ContainsFunc(marks, wroteLate) || !stale.alive()
	})
	holder.process.signal(syscall.SIGCONT)
	d.finish(holder)
	if !eventually(func() bool { return !stale.alive() }) {
		d.noteHung(fmt.Sprintf("the command of call %d (%s)", holder.id, d.fault))
	}
	d.locked(func() { d.evidence.Usurped = append(d.evidence.Usurped, d.name) })
	return nil
}

// pauseAll quiets the store as a deployment would, while calls race the pause and some guards are killed.
func (d *drill) pauseAll() error {
	var lull checker.Lull
	var callers []*launched
	var pausing *launched
	for i, pauseAt := 0, d.IntN(6); i < 6; i++ {
		if i == pauseAt {
			pausing = d.begin(chore(checker.Other, key{}, "pause", "--all"))
		}
		p := d.planRun(checker.Run, command{life: d.between(0, 150*ms), habit: plain}, "--wait", "forever")
		p.Key = fmt.Sprint(d.name, "-", i%4)
		p.Args[slices.Index(p.Args, d.name)] = p.Key
		callers = append(callers, d.begin(p))
		lull.Calls = append(lull.Calls, callers[i].id)
		time.Sleep(d.between(0, 8*ms))
	}
	// On Redis the wait would last for the dead guard's lease.
	if !d.onRedis() {
		callers[0].process.signal(syscall.SIGKILL)
	}
	if d.finish(pausing).Status != 0 {
		return errors.New("the pause failed")
	}
	waited := d.finish(d.begin(chore(checker.Other, key{}, "wait", "--all", "--running")))
	if d.onRedis() && waited.Status == statusGuardFailed {
		return errors.New("the wait failed")
	}
	time.Sleep(100 * ms)
	resumed := d.finish(d.begin(chore(checker.Other, key{}, "resume", "--all")))
	lull.From, lull.To = waited.Ended, resumed.Launched
	d.locked(func() { d.evidence.Lulls = append(d.evidence.Lulls, lull) })
	if resumed.Status != 0 {
		return errors.New("the pause could not be lifted")
	}
	for _, caller := range callers {
		d.finish(caller)
	}
	return nil
}
