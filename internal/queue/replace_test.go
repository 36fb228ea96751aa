package queue

import (
	"testing"
	"time"
)

func (b *bench) supersede(job *Job, replace bool) *Job {
	b.t.Helper()
	job.Replaces = replace
	_, err := b.Supersede(b.t.Context(), job)
	must(b.t, err)
	return job
}

func TestHeldUpReplacementSparesACallThatCameAfterItsRun(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	slow := b.add(specFor("k"), 0)
	b.complete(slow)
	b.advance(time.Second)
	latest := b.supersede(b.add(specFor("k"), time.Hour), true)
	b.supersede(slow, true)
	b.want(latest, Pending)
}

func TestReplacementThatStartsAtOnceStillReplaces(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	older := b.supersede(b.add(specFor("k"), time.Hour), false)
	b.advance(time.Second)
	quick := b.add(specFor("k"), 0)
	b.complete(quick)
	b.supersede(quick, true)
	b.want(older, Cancelled)
}

func TestReplacementWorksAfterTheClockWasSetBack(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	older := b.supersede(b.add(specFor("k"), time.Hour), true)
	b.advance(-24 * time.Hour)
	newer := b.supersede(b.add(specFor("k"), time.Hour), true)
	b.want(older, Cancelled)
	b.want(newer, Pending)
}

func TestAllowedCallSparesWhatWasDeferredAfterIt(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	spec := specFor("k")
	spec.Deferred, spec.Identity = true, b.identity("same")
	job := b.supersede(b.add(spec, time.Hour), false)
	spec.CreatedAt = job.Spec.CreatedAt.Add(-time.Second)
	must(t, b.dropDeferred(t.Context(), &Job{Spec: spec}, func() string { return "same" }))
	b.want(job, Pending)
}

func TestReplacementSparesAllThatItWaitsFor(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	after := func(prerequisite *Job, key string) JobSpec {
		spec := specFor(key)
		spec.After = []string{prerequisite.Spec.ID}
		return spec
	}
	first := b.supersede(b.add(specFor("k"), time.Hour), false)
	unrelated := b.supersede(b.add(specFor("k"), time.Hour), false)
	second := b.supersede(b.add(after(first, "other"), 0), false)
	third := b.supersede(b.add(after(second, "k"), 0), true)
	for _, job := range []*Job{first, second, third} {
		b.want(job, Pending)
	}
	b.want(unrelated, Cancelled)
}

func TestJobMovedFarAheadCanStillBeReplaced(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	// With a worker on the list, the move starts none.
	worker, err := b.Join(t.Context(), NewProfile(1, false))
	must(t, err)
	defer worker.Close()
	moved := b.supersede(b.add(specFor("k"), time.Hour), false)
	_, err = b.Reschedule(t.Context(), moved.Spec.ID, Submission{Delay: 3 * Retention}, nil)
	must(t, err)
	b.advance(2 * Retention)
	b.Sweep(t.Context())
	b.supersede(b.add(specFor("k"), time.Hour), true)
	b.want(moved, Cancelled)
}

func TestOfTwoRacingReplacementsTheLaterSurvivesWhicheverLooksFirst(t *testing.T) {
	t.Parallel()
	for _, order := range [][]int{{0}, {1}, {0, 1}, {1, 0}} {
		b := newBench(t)
		var jobs [2]*Job
		for i := range jobs {
			var err error
			jobs[i], err = b.Queue.add(t.Context(), Job{Spec: specFor("k"), Replaces: true}, time.Hour, nil)
			must(t, err)
			b.advance(time.Second)
		}
		for _, i := range order {
			b.supersede(jobs[i], true)
		}
		b.want(jobs[0], Cancelled)
		b.want(jobs[1], Pending)
	}
}

func TestDeferredCallIsToldOnlyOfAJobThatDoesTheSame(t *testing.T) {
	t.Parallel()
	for identity, takesID := range map[string]bool{"same": true, "other": false} {
		b := newBench(t)
		spec := specFor("k")
		spec.Deferred, spec.Identity = true, "same"
		deferred := b.add(spec, time.Hour)
		b.advance(time.Second)
		spec.Identity = identity
		later, err := b.Queue.add(t.Context(), Job{Spec: spec, Replaces: true}, time.Hour, nil)
		must(t, err)
		if told := b.supersede(deferred, false).Spec.ID; (told == later.Spec.ID) != takesID {
			t.Errorf("beside job %s with the %s command, the call was told of job %s", later.Spec.ID, identity, told)
		}
	}
}
