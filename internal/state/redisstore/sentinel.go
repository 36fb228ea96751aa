package redisstore

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/redis/rueidis"
)

// sentinelGrace is how long a sentinel that knows of a later failover may take to correct a quicker one.
const sentinelGrace = 100 * time.Millisecond

// opinion is where one sentinel believes the master to be.
type opinion struct {
	master string
	epoch  int64
}

// findMaster believes the sentinel that knows of the latest failover.
func (r *router) findMaster(silence time.Duration) error {
	opinions, err := poll(r.target.addresses, 0, sentinelGrace, func(address string) (opinion, error) {
		return r.askSentinel(address, silence)
	})
	if err != nil {
		return err
	}
	latest := slices.MaxFunc(opinions, func(a, b opinion) int { return cmp.Compare(a.epoch, b.epoch) })

	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale = false
	if latest.epoch < r.epoch {
		return nil
	}
	if latest.master != r.home {
		r.links.close(r.home)
	}
	r.home, r.epoch = latest.master, latest.epoch
	return nil
}

func (r *router) askSentinel(address string, silence time.Duration) (opinion, error) {
	// Only the epoch is taken from SENTINEL MASTER, as its address stays the old one until a failover has ended.
	results, err := r.sentinels.send(address, silence,
		[]string{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", r.target.masterSet},
		[]string{"SENTINEL", "MASTER", r.target.masterSet})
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
	return opinion{master: net.JoinHostPort(hostPort[0], hostPort[1]), epoch: epoch}, nil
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
