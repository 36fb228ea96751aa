package redisstore

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

// sentinelGrace is how long a sentinel that knows of a later failover may take to correct a quicker one.
const sentinelGrace = 100 * time.Millisecond

// promotableWithin is how lately a replica must have answered a sentinel, for that one to promote it.
const promotableWithin = 5 * time.Second

// opinion is what one sentinel believes.
type opinion struct {
	master string
	epoch  int64
	// isEnding is set if the sentinel takes that master for dead, or has begun to replace it.
	isEnding bool
	// Of the known replicas, the alive could be promoted, and the linked were also following a master when last asked.
	known, alive, linked int
}

func (r *router) findMaster(silence time.Duration) error {
	_, err := r.askSentinels(silence, sentinelGrace)
	return err
}

// askSentinels believes the sentinels that know of the latest failover, and sums up what they say with the greatest caution.
// It gives no opinion unless half of all sentinels answer, as the others may have failed over without them.
func (r *router) askSentinels(silence, grace time.Duration) (*opinion, error) {
	opinions, err := poll(r.target.addresses, 0, grace, func(address string) (opinion, error) {
		return r.askSentinel(address, silence)
	})
	if err != nil {
		return nil, err
	}
	latest := slices.MaxFunc(opinions, func(a, b opinion) int { return cmp.Compare(a.epoch, b.epoch) })
	for _, o := range opinions {
		if o.epoch == latest.epoch {
			latest.known, latest.alive, latest.linked = max(latest.known, o.known), max(latest.alive, o.alive), max(latest.linked, o.linked)
			latest.isEnding = latest.isEnding || o.isEnding
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale = false
	if latest.epoch < r.epoch {
		return nil, nil
	}
	if latest.master != r.home {
		r.links.close(r.home)
	}
	r.home, r.epoch, r.knownReplicas = latest.master, latest.epoch, latest.known
	if latest.known > 0 {
		r.replicated.Store(true)
	}
	if 2*len(opinions) < len(r.target.addresses) {
		return nil, nil
	}
	return &latest, nil
}

// checkPromotable fails unless a change that so many replicas of a master have is on every replica that a sentinel could promote.
// The master cannot tell: a replica that was promoted looks to it just like one that has died.
func (r *router) checkPromotable(master string, have int, silence time.Duration) error {
	r.mu.Lock()
	known := r.knownReplicas
	r.mu.Unlock()
	if have >= known {
		return nil
	}
	// Only the sentinel that leads a failover knows of it at first, so the second round waits for every one.
	var said *opinion
	for _, grace := range []time.Duration{sentinelGrace, silence} {
		switch said, _ = r.askSentinels(silence, grace); {
		case r.addressOf("") != master:
			return errDeposed
		case said != nil && have >= said.alive:
			return nil
		}
	}
	switch {
	case said == nil:
		return errFewSentinels
	case said.isEnding || have < said.linked:
		return errUnreplicated
	}
	return nil
}

func (r *router) askSentinel(address string, silence time.Duration) (opinion, error) {
	// Only the epoch is taken from SENTINEL MASTER, as its address stays the old one until a failover has ended.
	questions := [][]string{{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", r.target.masterSet}, {"SENTINEL", "MASTER", r.target.masterSet}}
	if !r.target.unchecked {
		questions = append(questions, []string{"SENTINEL", "REPLICAS", r.target.masterSet})
	}
	results, err := r.sentinels.send(address, silence, questions...)
	if err != nil {
		return opinion{}, explainSentinel(err)
	}
	hostPort, err := results[0].AsStrSlice()
	switch {
	case rueidis.IsRedisNil(err):
		return opinion{}, &fault{address, mistake(fmt.Sprintf("this sentinel knows no master named %q: check master_set", r.target.masterSet))}
	case err != nil:
		return opinion{}, explainSentinel(&fault{address, err})
	case len(hostPort) != 2:
		return opinion{}, &fault{address, errStrangeReply}
	}
	details, err := results[1].AsStrMap()
	if err != nil {
		return opinion{}, explainSentinel(&fault{address, err})
	}
	epoch, err := strconv.ParseInt(details["config-epoch"], 10, 64)
	if err != nil {
		return opinion{}, &fault{address, errStrangeReply}
	}
	o := opinion{master: net.JoinHostPort(hostPort[0], hostPort[1]), epoch: epoch}
	o.isEnding = addressOfInstance(details) == o.master && (hasFlag(details, "s_down") || hasFlag(details, "failover_in_progress"))
	if !r.target.unchecked {
		if err := o.countReplicas(results[2]); err != nil {
			return opinion{}, &fault{address, err}
		}
	}
	return o, nil
}

func (o *opinion) countReplicas(result rueidis.RedisResult) error {
	replicas, err := result.ToArray()
	o.known = len(replicas)
	for _, listed := range replicas {
		replica, _ := listed.AsStrMap()
		silent, _ := strconv.ParseInt(replica["last-ok-ping-reply"], 10, 64)
		// Until a failover has ended, its leader lists the new master among the replicas.
		if hasFlag(replica, "s_down") || silent > promotableWithin.Milliseconds() || addressOfInstance(replica) == o.master {
			continue
		}
		o.alive++
		if replica["master-link-status"] == "ok" {
			o.linked++
		}
	}
	return err
}

func addressOfInstance(details map[string]string) string {
	return net.JoinHostPort(details["ip"], details["port"])
}

func hasFlag(details map[string]string, flag string) bool {
	return slices.Contains(strings.Split(details["flags"], ","), flag)
}

func acceptSentinel(is identity) error {
	if is.mode != "sentinel" {
		return mistake("this is not a sentinel: with master_set, the URL names the sentinels")
	}
	return nil
}

// explainSentinel replaces the advice that would be right for a server and wrong for a sentinel.
func explainSentinel(err error) error {
	if serverSaid(err, "NOAUTH", "WRONGPASS") {
		return &fault{addressIn(err), mistake("this sentinel refused the login: check sentinel_username and sentinel_password")}
	}
	return err
}
