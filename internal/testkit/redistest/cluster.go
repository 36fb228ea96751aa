package redistest

import (
	"errors"
	"slices"
	"strconv"
)

const (
	slotCount   = 16384
	masterCount = 3
)

// Cluster is three masters with a third of the slots each, which take a node for dead after a second.
type Cluster struct {
	// Nodes are the masters. A replica that takes over takes its master's place here.
	Nodes []*Server

	options Options
	all     []*Server
	moved   map[int]int
}

// StartCluster returns once every node serves its slots.
func StartCluster(options Options) (*Cluster, error) {
	options.Config = append([]string{"cluster-enabled yes", "cluster-node-timeout 1000"}, options.Config...)
	c := &Cluster{options: options, moved: map[int]int{}}
	if err := c.start(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start() error {
	for i := range masterCount {
		claim := []string{"CLUSTER", "ADDSLOTS"}
		for slot := range slotCount {
			if c.ownerOf(slot) == i {
				claim = append(claim, strconv.Itoa(slot))
			}
		}
		node, err := c.join(claim, []string{"CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i + 1)})
		if err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, node)
	}
	return c.awaitAll("the cluster is up", "cluster_state:ok", "CLUSTER", "INFO")
}

// join starts a node, gives it commands, and introduces it to the others.
func (c *Cluster) join(commands ...[]string) (*Server, error) {
	node, err := StartServer(c.options)
	if err != nil {
		return nil, err
	}
	for _, other := range c.all {
		commands = append(commands, []string{"CLUSTER", "MEET", "127.0.0.1", strconv.Itoa(other.Port)})
	}
	c.all = append(c.all, node)
	for _, command := range commands {
		if _, err := node.Do(command...); err != nil {
			return nil, err
		}
	}
	return node, nil
}

func (c *Cluster) awaitAll(what, want string, command ...string) error {
	return Await(what, func() bool {
		return !slices.ContainsFunc(c.all, func(node *Server) bool {
			return !node.process.exited() && !node.says(want, command...)
		})
	})
}

func (c *Cluster) ownerOf(slot int) int {
	if owner, ok := c.moved[slot]; ok {
		return owner
	}
	return slot * masterCount / slotCount
}

// URL names the first node only, as a person might.
func (c *Cluster) URL() string { return c.Nodes[0].URL() }

// Locate tells a Redis key's slot, and the index in Nodes of its master.
func (c *Cluster) Locate(key string) (slot, node int, err error) {
	reply, err := c.Nodes[0].Do("CLUSTER", "KEYSLOT", key)
	if err != nil {
		return 0, 0, err
	}
	number, err := reply.AsInt64()
	return int(number), c.ownerOf(int(number)), err
}

func (s *Server) nodeID() string {
	reply, err := s.Do("CLUSTER", "MYID")
	if err != nil {
		return ""
	}
	id, _ := reply.ToString()
	return id
}

// Migrate moves the keys of a key's slot to the next master. Until finish, clients are redirected with ASK.
// It does not work with TLS or a password.
func (c *Cluster) Migrate(key string) (finish func() error, err error) {
	_, owner, err := c.Locate(key)
	if err != nil {
		return nil, err
	}
	return c.MigrateTo(key, (owner+1)%masterCount)
}

// OpenMigration begins to move a key's slot to Nodes[heir], and moves no key yet. New keys are made at the heir.
func (c *Cluster) OpenMigration(key string, heir int) error {
	number, owner, err := c.Locate(key)
	if err != nil {
		return err
	}
	slot, from, to := strconv.Itoa(number), c.Nodes[owner], c.Nodes[heir]
	_, importErr := to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.nodeID())
	_, migrateErr := from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", to.nodeID())
	return errors.Join(importErr, migrateErr)
}

// MigrateTo is Migrate to the master Nodes[heir].
func (c *Cluster) MigrateTo(key string, heir int) (finish func() error, err error) {
	number, owner, err := c.Locate(key)
	if err != nil {
		return nil, err
	}
	slot := strconv.Itoa(number)
	from, to := c.Nodes[owner], c.Nodes[heir]
	openErr := c.OpenMigration(key, heir)
	keys, listErr := from.Strings("CLUSTER", "GETKEYSINSLOT", slot, "100000")
	if err = errors.Join(openErr, listErr); err == nil && len(keys) > 0 {
		_, err = from.Do(append([]string{"MIGRATE", "127.0.0.1", strconv.Itoa(to.Port), "", "0", "5000", "KEYS"}, keys...)...)
	}
	return func() error {
		c.moved[number] = heir
		_, toErr := to.Do("CLUSTER", "SETSLOT", slot, "NODE", to.nodeID())
		_, fromErr := from.Do("CLUSTER", "SETSLOT", slot, "NODE", to.nodeID())
		return errors.Join(toErr, fromErr)
	}, err
}

// AddMaster appends a master with no slots to Nodes, and returns when all nodes know each other.
func (c *Cluster) AddMaster() error {
	node, err := c.join()
	if err != nil {
		return err
	}
	c.Nodes = append(c.Nodes, node)
	for _, known := range c.Nodes {
		if err := c.awaitAll("all nodes know each other", known.nodeID(), "CLUSTER", "NODES"); err != nil {
			return err
		}
	}
	return c.awaitAll("the cluster is up", "cluster_state:ok", "CLUSTER", "INFO")
}

// AddReplica gives Nodes[node] a replica. The failover function kills that master once the replica has
// caught up, and returns when the replica has taken over.
func (c *Cluster) AddReplica(node int) (failover func() error, err error) {
	master := c.Nodes[node]
	replica, err := c.join()
	if err != nil {
		return nil, err
	}
	id := master.nodeID()
	err = Await("the replica has met its master", func() bool { return replica.says("OK", "CLUSTER", "REPLICATE", id) })
	if err == nil {
		err = errors.Join(c.awaitAll("all nodes know the replica", "slave "+id, "CLUSTER", "NODES"), master.AwaitReplica())
	}
	return func() error {
		if err := master.AwaitReplica(); err != nil {
			return err
		}
		master.Kill()
		c.Nodes[node] = replica
		if err := Await("the replica takes over", func() bool { return replica.says("role:master", "INFO", "replication") }); err != nil {
			return err
		}
		return c.awaitAll("the cluster is up again", "cluster_state:ok", "CLUSTER", "INFO")
	}, err
}

// Close ends every node.
func (c *Cluster) Close() {
	for _, node := range c.all {
		node.Close()
	}
}
