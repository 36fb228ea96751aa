//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"guard/internal/testkit/redistest"
	"guard/internal/tools/torture/checker"
)

// longestPerFault ends a round whose faults find too little to hit.
const longestPerFault = 250 * time.Millisecond

// round is one storm on a fresh store, and the calm after it.
type round struct {
	*campaign
	name, store string
	number      int
	wanted      int
	keys        []key
	// url and drillURL are empty on files.
	url, drillURL string
	// server and proxy are those of a single Redis, and topology is set for a store that fails over.
	server   *redistest.Server
	proxy    *redistest.Proxy
	topology *topology
	// endStorm is called when enough faults have hit.
	endStorm context.CancelFunc

	mu       sync.Mutex
	evidence checker.Evidence
	// acknowledged are the jobs that may be cancelled, moved or waited for, oldest first.
	acknowledged []checker.Call
	hits         tally
	timeline     []fault
	// lastID numbers the calls, and diskComplaints counts those that met a full disk.
	lastID, diskComplaints int
	// refusalTime is a moving average of how long guard takes to judge a call, on this machine and under this load.
	refusalTime time.Duration
	// failure is a fault of the campaign's own.
	failure error
}

func newRound(c *campaign, store string, number, wanted int) (*round, error) {
	r := &round{campaign: c, name: fmt.Sprintf("%s-%d", store, number), store: store, number: number, wanted: wanted, hits: tally{}}
	r.keys, r.refusalTime = keysFor(store, r.lockFile()), 5*ms
	if err := os.Mkdir(r.path(), 0o700); err != nil {
		return nil, err
	}
	return r, os.WriteFile(r.commandLog(), nil, 0o600)
}

// path is outside the small disk, so that the evidence is whole when that is full.
func (r *round) path(names ...string) string {
	return filepath.Join(r.dir.round(r.name), filepath.Join(names...))
}

func (r *round) commandLog() string { return r.path("commands.log") }

func (r *round) lockFile() string { return r.path("lock") }

func (r *round) stateDir() string { return filepath.Join(r.dir.disk(), r.name) }

func (r *round) onRedis() bool { return r.store != onFiles }

// dice gives each activity its own sequence, which the timing of the others cannot shift.
func (r *round) dice(activity string) dice {
	stream := fnv.New64()
	_, _ = stream.Write([]byte(r.name + " " + activity))
	return dice{rand.New(rand.NewPCG(r.seed, stream.Sum64()))}
}

func (r *round) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// startUp is about how long a call takes to reach its store.
func (r *round) startUp() (span time.Duration) {
	r.locked(func() { span = r.refusalTime })
	return span
}

// fault is one that hit, for whoever has to explain a violation.
type fault struct {
	Kind, Victim string
	At           checker.Instant
}

func (r *round) hit(kind, victim string) {
	r.locked(func() {
		r.timeline = append(r.timeline, fault{kind, victim, now()})
		if r.hits[kind]++; r.hits.total() >= r.wanted && !failsOver(r.store) {
			r.endStorm()
		}
	})
}

func (r *round) noteHung(process string) {
	r.locked(func() { r.evidence.Hung = append(r.evidence.Hung, process) })
}

func (r *round) fail(err error) {
	if err != nil {
		r.locked(func() { r.failure = errors.Join(r.failure, err) })
		r.endStorm()
	}
}

func (r *round) play() (evidence checker.Evidence, err error) {
	var closers []func()
	defer func() {
		for _, closer := range slices.Backward(closers) {
			closer()
		}
	}()
	if err := r.startServers(func(closer func()) { closers = append(closers, closer) }); err != nil {
		return evidence, err
	}
	storm, endStorm := context.WithCancel(context.Background())
	defer endStorm()
	r.endStorm = endStorm

	var faults, callers, drills sync.WaitGroup
	dismissBystanders := r.postBystanders()
	dismissWorkers := r.employWorkers()
	if r.drills {
		drills.Go(func() { r.holdDrills(storm) })
	}
	faults.Go(func() { r.makeCalls(storm, &callers) })
	if failsOver(r.store) {
		faults.Go(func() { r.failOver(storm) })
	} else {
		defer time.AfterFunc(patience+time.Duration(r.wanted)*longestPerFault, endStorm).Stop()
		faults.Go(func() { r.strike(storm) })
		faults.Go(func() { r.stopAndContinue(storm) })
		faults.Go(func() { r.disruptStore(storm) })
	}
	faults.Wait()
	jobs := r.settle(&callers, dismissWorkers)
	drills.Wait()
	dismissBystanders()
	if r.failure != nil {
		return evidence, r.failure
	}

	evidence = r.evidence
	evidence.Leased = r.onRedis()
	for _, k := range r.keys {
		evidence.Keys = append(evidence.Keys, k.Key)
	}
	evidence.Jobs, evidence.Logs = jobs, r.stateFiles()
	if failsOver(r.store) {
		evidence.Postponed = owedJobs(evidence)
	}
	evidence.Marks, err = r.marks()
	return evidence, err
}

// marks are those of the storm and of all drills.
func (r *round) marks() ([]checker.Mark, error) {
	logs, err := fs.Glob(os.DirFS(r.path()), "*.log")
	if err != nil {
		return nil, err
	}
	var all []checker.Mark
	for _, name := range logs {
		marks, err := readMarks(r.path(name))
		if err != nil {
			return nil, err
		}
		all = append(all, marks...)
	}
	return all, nil
}

func readMarks(path string) ([]checker.Mark, error) {
	log, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return checker.ParseMarks(log)
}

// stateFiles include the logs of jobs and of background workers.
func (r *round) stateFiles() map[string]string {
	files := map[string]string{}
	state := os.DirFS(r.stateDir())
	_ = fs.WalkDir(state, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := fs.ReadFile(state, name)
			files[name] = string(content)
		}
		return nil
	})
	return files
}

// conclude keeps the evidence of violations, and nothing else.
func (r *round) conclude(evidence checker.Evidence, violations []checker.Violation) error {
	if err := os.RemoveAll(r.stateDir()); err != nil {
		return err
	}
	if len(violations) == 0 {
		return os.RemoveAll(r.path())
	}
	shown := map[checker.Promise]int{}
	for _, violation := range violations {
		if shown[violation.Promise]++; shown[violation.Promise] <= violationsShown {
			fmt.Println("  VIOLATION", violation)
		}
	}
	fmt.Println("  the evidence is in", r.path())
	data, err := json.MarshalIndent(struct {
		Violations []checker.Violation
		Faults     []fault
		checker.Evidence
	}{violations, r.timeline, evidence}, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(r.path("evidence.json"), data, 0o600)
}
