//go:build linux

package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"guard/internal/testkit/redistest"
)

// deathTimeout is how long Sentinel and Cluster wait before they take a server for dead, in milliseconds.
const deathTimeout = "500"

// topology is Redis servers that replace a master by themselves. They may also do so unasked,
// when the machine is busy, so the campaign never remembers which server is a master.
type topology struct {
	url string
	// shards has the one with the jobs first.
	shards []shard
	// promote asks for a planned failover. Sentinel chooses the replica for itself.
	promote func(replica *redistest.Server)
	// agrees reports whether all who watch a shard know its master, and are ready to replace it.
	agrees func(master *redistest.Server) bool
}

// shard is a master and its replicas.
type shard struct {
	servers []*redistest.Server
	// ballast is a Redis key that belongs to this shard, and not to guard.
	ballast string
}

// say returns a command's reply as text, or nothing if the server fails it.
func say(server *redistest.Server, words ...string) (text string) {
	if reply, err := server.Do(words...); err == nil {
		text, _ = reply.ToString()
	}
	return text
}

func isMaster(server *redistest.Server) bool {
	return strings.Contains(say(server, "INFO", "replication"), "role:master")
}

func follows(replica, master *redistest.Server) bool {
	return strings.Contains(say(replica, "INFO", "replication"), fmt.Sprintf("master_port:%d\r\nmaster_link_status:up", master.Port))
}

// awaitCalm returns once a shard has one master, which all its other servers follow.
func (t *topology) awaitCalm(s shard) (master *redistest.Server, replicas []*redistest.Server, err error) {
	calm := eventually(func() bool {
		i := slices.IndexFunc(s.servers, isMaster)
		if i < 0 {
			return false
		}
		master, replicas = s.servers[i], slices.Delete(slices.Clone(s.servers), i, i+1)
		return every(replicas, func(replica *redistest.Server) bool { return follows(replica, master) }) &&
			strings.Count(say(master, "INFO", "replication"), "state=online") == len(replicas) && t.agrees(master)
	})
	if !calm {
		var views []string
		for _, server := range s.servers {
			views = append(views, server.Address()+" "+say(server, "INFO", "replication"))
		}
		return nil, nil, fmt.Errorf("the servers did not settle on a master:\n%s", strings.Join(views, ""))
	}
	return master, replicas, nil
}

func (t *topology) awaitAllCalm() error {
	for _, s := range t.shards {
		if _, _, err := t.awaitCalm(s); err != nil {
			return err
		}
	}
	return nil
}

func every[T any](all []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(all, func(one T) bool { return !holds(one) })
}

// startSentinels has two replicas. In a planned failover the old master then keeps one, which goes on confirming its writes.
func startSentinels(closeLater func(func())) (*topology, error) {
	set, err := redistest.StartSentinelSet(durable())
	if err != nil {
		return nil, err
	}
	closeLater(set.Close)
	second, err := startServer(durable("replicaof 127.0.0.1 "+strconv.Itoa(set.Master.Port)), closeLater)
	if err != nil {
		return nil, err
	}
	for _, sentinel := range set.Sentinels {
		if _, err := sentinel.Do("SENTINEL", "SET", redistest.MasterSet, "down-after-milliseconds", deathTimeout, "parallel-syncs", "2"); err != nil {
			return nil, err
		}
		// Before Redis 7 these periods are fixed, and each failover takes ten seconds longer.
		_, _ = sentinel.Do("SENTINEL", "DEBUG", "info-period", "300", "publish-period", "250", "ask-period", "200", "tilt-period", "1000")
	}
	t := &topology{url: set.URL(), shards: []shard{{[]*redistest.Server{set.Master, set.Replica, second}, "ballast"}}}
	t.promote = func(*redistest.Server) { _, _ = set.Sentinels[0].Do("SENTINEL", "FAILOVER", redistest.MasterSet) }
	t.agrees = func(master *redistest.Server) bool {
		return every(set.Sentinels, func(sentinel *redistest.Server) bool { return isReadyToReplace(sentinel, master) })
	}
	return t, t.awaitAllCalm()
}

func isReadyToReplace(sentinel, master *redistest.Server) bool {
	reply, err := sentinel.Do("SENTINEL", "REPLICAS", redistest.MasterSet)
	if err != nil {
		return false
	}
	replicas, _ := reply.ToArray()
	return len(replicas) == 2 && strings.Contains(say(sentinel, "INFO", "sentinel"), "status=ok,address="+master.Address()) &&
		every(replicas, func(replica rueidis.RedisMessage) bool {
			facts, _ := replica.AsStrMap()
			return facts["flags"] == "slave" && facts["master-link-status"] == "ok"
		})
}

// startCluster has three masters with a replica each.
func startCluster(closeLater func(func())) (*topology, error) {
	// A validity factor of 0 lets a replica take over however far behind it is.
	options := durable("cluster-enabled yes", "cluster-node-timeout "+deathTimeout, "cluster-replica-validity-factor 0")
	cluster, err := redistest.StartCluster(options)
	if err != nil {
		return nil, err
	}
	closeLater(cluster.Close)
	t := &topology{url: cluster.URL(), shards: make([]shard, len(cluster.Nodes))}
	for i := 0; slices.ContainsFunc(t.shards, func(s shard) bool { return s.ballast == "" }); i++ {
		key := fmt.Sprint("ballast-", i)
		_, node, err := cluster.Locate(key)
		if err != nil {
			return nil, err
		}
		t.shards[node].ballast = key
	}
	var nodes []*redistest.Server
	for i, master := range cluster.Nodes {
		replica, err := startServer(options, closeLater)
		if err != nil {
			return nil, err
		}
		say(replica, "CLUSTER", "MEET", "127.0.0.1", strconv.Itoa(master.Port))
		if !eventually(func() bool { return say(replica, "CLUSTER", "REPLICATE", say(master, "CLUSTER", "MYID")) == "OK" }) {
			return nil, errors.New("a replica did not meet its master")
		}
		t.shards[i].servers, nodes = []*redistest.Server{master, replica}, append(nodes, master, replica)
	}
	for _, node := range nodes[1:] {
		t.url = redistest.WithOption(t.url, "addr", node.Address())
	}
	_, withJobs, err := cluster.Locate("{queue}")
	if err != nil {
		return nil, err
	}
	t.shards[0], t.shards[withJobs] = t.shards[withJobs], t.shards[0]
	t.promote = func(replica *redistest.Server) { say(replica, "CLUSTER", "FAILOVER") }
	t.agrees = func(master *redistest.Server) bool {
		id := say(master, "CLUSTER", "MYID")
		return every(nodes, func(node *redistest.Server) bool {
			view := say(node, "CLUSTER", "NODES")
			return strings.Contains(view, "slave "+id) && !strings.Contains(view, ",fail") && strings.Contains(say(node, "CLUSTER", "INFO"), "cluster_state:ok")
		})
	}
	return t, t.awaitAllCalm()
}
