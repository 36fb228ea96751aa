package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"guard/internal/state"
)

// A change counts once every replica that could take over has it. Those are the replicas that the master has
// heard from lately, and at least as many as the sentinels or the cluster take to be alive.
//
// WAIT only prompts the replicas to report. The proof is their offsets in INFO, since WAIT's own count
// is of the connection's latest write, which may be another goroutine's, and does not tell who is missing.

const (
	// confirmWithin is how long a change that may be stored is followed up. It outlasts a failover with Sentinel's defaults.
	confirmWithin = 45 * time.Second
	// replicaSilence is when a replica counts as dead. It is the default of min-replicas-max-lag.
	replicaSilence = 10 * time.Second
	// replicaPoll is short, as WAIT holds up all else on its connection.
	replicaPoll = 50 * time.Millisecond
)

// replication is a master's account of its replicas at one instant.
type replication struct {
	// history names the stream in which the offsets count. It is empty unless the server is a master.
	history  string
	offset   int64
	replicas []replica
	// inCluster is how many replicas the cluster takes to be alive.
	inCluster int
	err       error
}

// replica has confirmed the stream up to its offset, and has been silent for its lag.
type replica struct {
	offset int64
	lag    time.Duration
}

func (r *router) replicaQuestions() [][]string {
	if r.clustered.Load() {
		return [][]string{{"INFO", "replication"}, {"CLUSTER", "SLOTS"}}
	}
	return [][]string{{"INFO", "replication"}}
}

// parseReplication reads the answers to replicaQuestions.
func parseReplication(key string, answers []rueidis.RedisResult) *replication {
	info, err := parseInfo(answers[0])
	found := &replication{replicas: parseReplicas(info), err: err}
	if info["role"] == "master" {
		found.history = "master " + info["master_replid"]
	}
	found.offset, _ = strconv.ParseInt(info["master_repl_offset"], 10, 64)
	if err == nil && len(answers) > 1 {
		found.inCluster, found.err = replicasOfSlot(slotOf(key), answers[1])
	}
	return found
}

// parseReplicas leaves out a replica that is still being sent its first copy, as it cannot take over.
func parseReplicas(info map[string]string) (replicas []replica) {
	for i := 0; info["slave"+strconv.Itoa(i)] != ""; i++ {
		var found replica
		_, rest, _ := strings.Cut(info["slave"+strconv.Itoa(i)], "state=online,")
		if _, err := fmt.Sscanf(rest, "offset=%d,lag=%d", &found.offset, &found.lag); err == nil {
			replicas = append(replicas, replica{found.offset, found.lag * time.Second})
		}
	}
	return replicas
}

func (r *serverCall) isApplied() bool {
	fields, _ := r.reply.AsStrSlice()
	return len(fields) > 0 && fields[0] == statusApplied
}

// needsConfirming is true of a change that was applied. It is also true of one that was refused after an earlier copy
// may have been applied: a master that has restarted empty, or is about to be replaced, may not know of that copy.
func (r *serverCall) needsConfirming() bool {
	return r.replication != nil && r.err == nil && r.inDoubt.Load()
}

// followUp is how long a change may be sent again.
func (s *Store) followUp(maxWait time.Duration) time.Duration {
	if s.router.replicated.Load() {
		return max(maxWait, confirmWithin)
	}
	return maxWait
}

// write is exchange for changes. It sends one that is not confirmed again, in the end to the master that has
// taken over. If it fails and a change may have been stored, the error wraps state.ErrUnconfirmed.
func (s *Store) write(ctx context.Context, maxWait time.Duration, calls ...*serverCall) error {
	for began := time.Now(); ; sleep(ctx, replicaPoll) {
		err := s.exchange(ctx, maxWait, calls...)
		if err == nil {
			err = s.confirm(ctx, began, calls)
		}
		if err == nil || !slices.ContainsFunc(calls, func(r *serverCall) bool { return r.mustReplicate && r.inDoubt.Load() }) {
			return err
		}
		if !errors.Is(err, state.ErrUnavailable) || !s.router.replicated.Load() || time.Since(began) > s.followUp(maxWait) {
			return fmt.Errorf("%w; %w", err, state.ErrUnconfirmed)
		}
		for _, r := range calls {
			r.answered = r.answered && !r.needsConfirming()
		}
	}
}

func (s *Store) confirm(ctx context.Context, began time.Time, calls []*serverCall) error {
	// What a link brought last comes after all else in its master's stream.
	confirmed := map[*link]int64{}
	for _, r := range slices.Backward(calls) {
		if !r.needsConfirming() {
			continue
		}
		if offset, done := confirmed[r.link]; done && offset >= r.replication.offset {
			continue
		}
		r.wasApplied = r.wasApplied || r.isApplied()
		err := s.retry(ctx, 0, func(silence func() time.Duration) error {
			if err := s.awaitReplicas(ctx, r, began, silence()); err != nil {
				return &fault{r.link.address, err}
			}
			return nil
		})
		if err != nil {
			return err
		}
		confirmed[r.link] = r.replication.offset
	}
	return nil
}

// awaitReplicas gives up after a third of a lease, so that a lease which the change grants is renewed by the next copy.
func (s *Store) awaitReplicas(ctx context.Context, r *serverCall, began time.Time, silence time.Duration) error {
	deadline := time.Now().Add(min(s.lease, maxWaiterLease) / 3)
	for seen, asked := r.replication, 0; ; asked++ {
		if seen.err != nil {
			return seen.err
		} else if seen.history == "" || seen.history != r.replication.history {
			return errDeposed
		}
		have, lacking := s.countCopies(seen.replicas, r.replication.offset, time.Since(began))
		err := errUnreplicated
		if lacking == 0 && have >= seen.inCluster {
			err = s.router.checkPromotable(r.link.address, have, silence)
		}
		if !errors.Is(err, errUnreplicated) || time.Now().After(deadline) || asked > 0 && !sleep(ctx, replicaPoll) {
			return err
		}
		wait := []string{"WAIT", strconv.Itoa(have + lacking), decimal(replicaPoll.Milliseconds())}
		questions := s.router.replicaQuestions()
		results, err := r.link.send(silence, append([][]string{wait}, questions...)...)
		if err != nil {
			return cmp.Or(errors.Unwrap(err), err)
		}
		seen = parseReplication(r.key, results[1:][:len(questions)])
	}
}

// countCopies tells how many replicas have reached an offset, and how many more are worth waiting for.
func (s *Store) countCopies(replicas []replica, offset int64, waited time.Duration) (have, lacking int) {
	// A replica that has confirmed nothing yet may be loading its first copy, which can take minutes, and never counts as silent.
	// Sentinels and a cluster know whether it is.
	patience := replicaSilence
	if s.router.target.masterSet != "" || s.router.clustered.Load() {
		patience = 10 * replicaPoll
	}
	for _, replica := range replicas {
		if replica.offset >= offset {
			have++
		} else if replica.lag <= replicaSilence && (replica.offset > 0 || waited < patience) {
			lacking++
		}
	}
	return have, lacking
}
