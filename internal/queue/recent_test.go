package queue

import (
	"testing"
	"time"
)

func (b *bench) file(job *Job, replace bool) *Job {
	b.t.Helper()
	_, err := b.Supersede(job, replace)
	must(b.t, err)
	return job
}

func TestHeldUpReplacementSparesACallThatCameAfterItsRun(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	slow := b.add(orderFor("k"), 0)
	b.complete(slow)
	b.advance(time.Second)
	latest := b.file(b.add(orderFor("k"), time.Hour), true)
	b.file(slow, true)
	b.want(latest, Pending)
}

func TestReplacementThatStartsAtOnceStillReplaces(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	older := b.file(b.add(orderFor("k"), time.Hour), false)
	b.advance(time.Second)
	quick := b.add(orderFor("k"), 0)
	b.complete(quick)
	b.file(quick, true)
	b.want(older, Cancelled)
}

func TestReplacementWorksAfterTheClockWasSetBack(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	older := b.file(b.add(orderFor("k"), time.Hour), true)
	b.advance(-24 * time.Hour)
	newer := b.file(b.add(orderFor("k"), time.Hour), true)
	b.want(older, Cancelled)
	b.want(newer, Pending)
}

func TestAllowedCallSparesWhatWasDeferredAfterIt(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	order := orderFor("k")
	order.Deferred = true
	job := b.file(b.add(order, time.Hour), false)
	must(t, b.DropDeferred("k", job.Spec.CreatedAt.Add(-time.Second)))
	b.want(job, Pending)
}
