//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"guard/internal/tools/torture/checker"
)

const diskSize = 16 << 20

// disruptStore deals the faults that last a while, one at a time. The store is whole again when it returns.
func (r *round) disruptStore(storm context.Context) {
	d := r.dice("outages")
	switch {
	case r.onRedis():
		for sleep(storm, d.between(500*ms, 2500*ms)) {
			r.disruptRedis(storm, d)
		}
	case isIsolated():
		for sleep(storm, d.between(200*ms, 1200*ms)) {
			r.fail(r.fillDisk(storm, d.between(20*ms, 150*ms)))
		}
	}
}

// fillDisk keeps taking what guard frees, so that some of its writes get through and others do not.
func (r *round) fillDisk(storm context.Context, span time.Duration) error {
	ballast, err := os.Create(filepath.Join(r.dir.disk(), "ballast"))
	if err != nil {
		return err
	}
	began := time.Now()
	defer r.locked(func() { r.evidence.FullDisks = append(r.evidence.FullDisks, checker.Span{From: began, To: time.Now()}) })
	var before, after int
	r.locked(func() { before = r.diskComplaints })
	chunk := make([]byte, diskSize/16)
	for end := now() + span; err == nil && now() < end && sleep(storm, 2*ms); {
		for err == nil {
			_, err = ballast.Write(chunk)
		}
		if errors.Is(err, syscall.ENOSPC) {
			err = nil
		}
	}
	if r.locked(func() { after = r.diskComplaints }); after > before {
		r.hit("disk filled", span.String())
	}
	return errors.Join(err, ballast.Close(), os.Remove(ballast.Name()))
}

func (r *round) disruptRedis(storm context.Context, d dice) {
	span := d.between(20*ms, 300*ms)
	if d.percent(12) {
		span = d.between(r.lease/2, r.lease*5/4)
	}
	type outage struct {
		kind       string
		begin, end func()
	}
	o := oneOf(d,
		outage{"Redis killed and restarted", r.server.Kill, func() { r.fail(r.server.Restart()) }},
		outage{"Redis cut off", r.proxy.Cut, r.proxy.Restore},
		outage{"Redis's traffic swallowed", r.proxy.Blackhole, r.proxy.Restore},
		outage{"Redis frozen", r.server.Freeze, r.server.Thaw})
	o.begin()
	hasClient := slices.ContainsFunc(r.actors(), func(a actor) bool { return a.role == guardRole || a.role == runnerRole })
	sleep(storm, span)
	o.end()
	if hasClient {
		r.hit(o.kind, span.String())
	}
}

// loseReply lets the server carry out the next script, and keeps its answer from guard.
func (r *round) loseReply(storm context.Context, silently bool) {
	kind, lose := "Redis's reply lost, with a hang-up", r.proxy.DropReply
	if silently {
		kind, lose = "Redis's reply lost in silence", r.proxy.SwallowReply
	}
	select {
	case <-lose("EVAL"):
		r.hit(kind, "")
	case <-storm.Done():
	case <-time.After(time.Second):
	}
}
