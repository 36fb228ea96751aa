package main

// Large stores are seeded through guard's own packages, since a call for each record would take minutes.
// No other file of the benchmark uses them. Guard 0.2 cannot read what they write, so it gets no seeded store.

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/state/redisstore"
	"guard/internal/window"
)

func keyRef(key string) state.Ref { return state.Ref{Kind: state.Keys, Name: key} }

// sample makes one real call, and returns the record and the history that it left.
func (b *bench) sample(dir, call string) (state.Store, rules.Record, []state.Event) {
	b.output(b.in(dir, call)...)
	store := filestore.New(b.path(dir))
	events, err := store.Events(context.Background(), keyRef("k"), state.RunLog)
	check(err)
	return store, get(store, "k"), events
}

func get(store state.Store, key string) (record rules.Record) {
	snapshot, err := store.Read(context.Background(), keyRef(key))
	check(err)
	check(state.Decode(snapshot, &record))
	return record
}

func put(store state.Store, record rules.Record, durable bool, events []state.Event) {
	_, err := state.UpdateOne(context.Background(), store, keyRef(record.Key), func(state.Snapshot) (state.Change, error) {
		data, err := json.Marshal(record)
		return state.Change{Data: data, Keep: rules.DefaultForgetAfter, Durable: durable, Events: events}, err
	})
	check(err)
}

func (b *bench) seedKeys(dir string, count int) {
	store, record, events := b.sample(dir, standardCall)
	inParallel(count, func(i int) {
		other, last, event := record, *record.Last, events[0]
		// Runs that share an id would be listed as one run on many keys.
		other.Key, other.Last, last.ID = "item:"+strconv.Itoa(i), &last, state.NewRunID()
		event.Data = bytes.ReplaceAll(event.Data, []byte(record.Last.ID), []byte(last.ID))
		put(store, other, false, []state.Event{event})
	})
}

// seedHistory leaves the log nearly full, so that it is also cut back during the measurement.
func (b *bench) seedHistory(dir string) {
	store, record, events := b.sample(dir, standardCall)
	put(store, record, false, slices.Repeat(events, 4*state.LogLength))
}

// fullWindow is one start short of the most that a window counts exactly.
const fullWindow = window.MaxExact - 1

// windowTurn is a call on a window that holds this many starts, every time.
func (b *bench) windowTurn(starts int) turn {
	dir := "window-" + strconv.Itoa(starts)
	store, record, _ := b.sample(dir, windowCall)
	record.Starts = recentStarts(starts)
	call := b.call(b.in(dir, windowCall)...)
	return func() time.Duration {
		put(store, record, true, nil)
		return call()
	}
}

// recentStarts are spread over the last 20 hours.
func recentStarts(count int) (starts window.Starts) {
	for i, now := count, time.Now(); i > 0; i-- {
		starts = starts.Add(now.Add(-20*time.Hour/time.Duration(count)*time.Duration(i)), 1)
	}
	return starts
}

// fillWindow is for the key of a windowCall that has run.
func (r redis) fillWindow() {
	store := r.open()
	defer store.Close()
	record := get(store, "k")
	record.Starts = recentStarts(fullWindow)
	put(store, record, true, nil)
}

func (r redis) open() *redisstore.Store {
	store, err := redisstore.New(redisstore.Options{URL: r.server.URL()})
	check(err)
	return store
}

// vary makes the copy number i of a job differ from its model.
type vary func(i int, spec *queue.JobSpec)

func alike(int, *queue.JobSpec) {}

func keyOfItsOwn(i int, spec *queue.JobSpec) { spec.Call.Key = strconv.Itoa(i) }

// spacedBy gives each copy a key of its own, and a time one gap after that of the copy before.
func spacedBy(gap time.Duration) vary {
	return func(i int, spec *queue.JobSpec) {
		keyOfItsOwn(i, spec)
		spec.DueAt = spec.DueAt.Add(time.Duration(i+1) * gap)
	}
}

// seedJobs stores one real job, and then copies of it.
func (b *bench) seedJobs(dir string, count int, when string, how vary) {
	id := b.schedule(dir, "--no-worker "+when+" -- /bin/true")
	copyJob(queue.Queue{Store: unsynced{filestore.New(b.path(dir))}}, id, count-1, how)
}

func (r redis) copyJob(id string, copies int, how vary) {
	store := r.open()
	defer store.Close()
	copyJob(queue.Queue{Store: store, Secret: queueSecret}, id, copies, how)
}

func copyJob(jobs queue.Queue, id string, copies int, how vary) {
	model, err := jobs.Get(context.Background(), id)
	check(err)
	check(jobs.Unseal(model))
	inParallel(copies, func(i int) {
		spec := model.Spec
		how(i, &spec)
		_, err := jobs.Add(context.Background(), spec, 0)
		check(err)
	})
}

// unsynced is a store that is quick to seed.
type unsynced struct{ state.Store }

func (u unsynced) Update(ctx context.Context, refs []state.Ref, edit func([]state.Snapshot) ([]state.Change, error)) ([]state.Presence, error) {
	return u.Store.Update(ctx, refs, func(snapshots []state.Snapshot) ([]state.Change, error) {
		changes, err := edit(snapshots)
		for i := range changes {
			changes[i].Durable = false
		}
		return changes, err
	})
}
