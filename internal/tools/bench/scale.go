package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/window"
)

const windowCall = "run --key k --limit 100000/1d -- /bin/true"

func measureScale(b *bench) {
	b.seedKeys("crowded")
	b.seedHistory("history")
	t := race(b.rounds, b.call(b.in("empty", standardCall)...), b.call(b.in("crowded", standardCall)...), b.call(b.in("history", standardCall)...))
	reportRatio(fmt.Sprintf("The call with %d other keys, against none", b.keys), t[1], t[0], atMost(1.2))
	reportRatio("The call with a full history, against a new one", t[2], t[0], atMost(1.2))

	t = race(max(b.rounds/4, 1), b.windowTurn(0), b.windowTurn(3000), b.windowTurn(window.MaxExact-1))
	reportRatio("`--limit 100000/1d` holding 3,000 starts, against none", t[1], t[0], atMost(1.3))
	reportRatio("The same holding 99,999", t[2], t[0], atMost(4))

	for _, listing := range []string{"status", "status --json", "metrics", "history --since 1d"} {
		began := time.Now()
		peak := b.peakMB(0, b.in("crowded", listing)...)
		report(fmt.Sprintf("`guard %s` on %d keys", listing, b.keys), short(time.Since(began))+"; peak resident", "%.1f MB", peak, atMost(100))
	}
}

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

func (b *bench) seedKeys(dir string) {
	store, record, events := b.sample(dir, standardCall)
	inParallel(b.keys, func(i int) {
		other := record
		other.Key = "+1555" + strconv.Itoa(1_000_000+i)
		put(store, other, false, events)
	})
}

// seedHistory leaves the log nearly full, so that it is also cut back during the measurement.
func (b *bench) seedHistory(dir string) {
	store, record, events := b.sample(dir, standardCall)
	put(store, record, false, slices.Repeat(events, 4*state.LogLength))
}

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
