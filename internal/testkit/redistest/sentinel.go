package redistest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// MasterSet is the name by which the sentinels know the master.
const MasterSet = "main"

// SentinelSet is a master, a replica and three sentinels, which take a master for dead after a second.
type SentinelSet struct {
	// Master and Replica change places in a failover.
	Master, Replica *Server
	Sentinels       []*Server
}

// StartSentinelSet returns once the set can fail over. The sentinels share the options' TLS and password.
func StartSentinelSet(options Options) (*SentinelSet, error) {
	set := &SentinelSet{}
	if err := set.start(options); err != nil {
		set.Close()
		return nil, err
	}
	return set, nil
}

func (set *SentinelSet) start(options Options) (err error) {
	if set.Master, err = StartServer(options); err != nil {
		return err
	}
	if set.Replica, err = StartServer(options); err != nil {
		return err
	}
	if err := set.Replica.follow(set.Master); err != nil {
		return err
	}
	watching := Options{Password: options.Password, TLS: options.TLS, Config: []string{
		fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 2", MasterSet, set.Master.Port),
		fmt.Sprintf("sentinel down-after-milliseconds %s 1000", MasterSet),
		fmt.Sprintf("sentinel failover-timeout %s 2000", MasterSet),
	}}
	if options.Password != "" {
		watching.Config = append(watching.Config, fmt.Sprintf("sentinel auth-pass %s %q", MasterSet, options.Password))
	}
	for range 3 {
		sentinel, err := start(watching, true)
		if err != nil {
			return err
		}
		set.Sentinels = append(set.Sentinels, sentinel)
	}
	return set.awaitSentinels("the sentinels have met", func(sentinel *Server) bool {
		return sentinel.says("slaves=1,sentinels=3", "INFO", "sentinel")
	})
}

// NewReplica starts a server that follows this one, and returns once it has caught up.
func (s *Server) NewReplica(t testing.TB) *Server {
	t.Helper()
	replica := NewServer(t, s.options)
	err := replica.follow(s)
	if err == nil {
		err = Await("the replica has confirmed its first copy", func() bool {
			return replica.says("master_link_status:up", "INFO", "replication") && !s.says(",offset=0,", "INFO", "replication")
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return replica
}

func (s *Server) follow(master *Server) error {
	if _, err := s.Do("REPLICAOF", "127.0.0.1", strconv.Itoa(master.Port)); err != nil {
		return err
	}
	return master.AwaitReplica()
}

// AwaitReplica returns once a replica of this master has everything written so far.
func (s *Server) AwaitReplica() error {
	written := s.infoNumber("replication", "master_repl_offset:")
	return Await("the replica has caught up", func() bool {
		return s.infoNumber("replication", "state=online,offset=") >= max(written, 1)
	})
}

// infoNumber is the number after a label in a section of INFO, or zero.
func (s *Server) infoNumber(section, label string) (number int64) {
	if reply, err := s.Do("INFO", section); err == nil {
		info, _ := reply.ToString()
		_, rest, _ := strings.Cut(info, label)
		_, _ = fmt.Sscanf(rest, "%d", &number)
	}
	return number
}

func (set *SentinelSet) awaitSentinels(what string, ready func(*Server) bool) error {
	return Await(what, func() bool {
		return !slices.ContainsFunc(set.Sentinels, func(sentinel *Server) bool { return !ready(sentinel) })
	})
}

// URL names every sentinel.
func (set *SentinelSet) URL() string {
	options, query := set.Master.options, []string{"master_set=" + MasterSet}
	for _, sentinel := range set.Sentinels[1:] {
		query = append(query, "addr="+sentinel.Address())
	}
	if options.Password != "" {
		query = append(query, "sentinel_password="+escape(options.Password))
	}
	return options.url(set.Sentinels[0].Address(), query...)
}

// Failover kills the master once its replica has caught up, and returns when all sentinels name the replica.
func (set *SentinelSet) Failover() error {
	if err := set.Master.AwaitReplica(); err != nil {
		return err
	}
	set.Master.Kill()
	return set.AwaitPromotion()
}

// Switchover has a sentinel promote the replica. The old master takes writes for some seconds more.
func (set *SentinelSet) Switchover() error {
	err := Await("a sentinel agrees to fail over", func() bool {
		return set.Sentinels[0].says("OK", "SENTINEL", "FAILOVER", MasterSet)
	})
	if err != nil {
		return err
	}
	return set.AwaitPromotion()
}

// AwaitPromotion returns when all sentinels name the replica as master, and swaps the two fields.
func (set *SentinelSet) AwaitPromotion() error {
	err := set.awaitSentinels("the replica is promoted", func(sentinel *Server) bool {
		master, _ := sentinel.Strings("SENTINEL", "GET-MASTER-ADDR-BY-NAME", MasterSet)
		return slices.Contains(master, strconv.Itoa(set.Replica.Port))
	})
	if err == nil {
		set.Master, set.Replica = set.Replica, set.Master
	}
	return err
}

// Close ends every server of the set.
func (set *SentinelSet) Close() {
	for _, server := range slices.Concat(set.Sentinels, []*Server{set.Master, set.Replica}) {
		if server != nil {
			server.Close()
		}
	}
}
