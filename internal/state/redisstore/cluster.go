package redisstore

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

const slotCount = 16384

// slotOf is the cluster specification's CRC-16 of a key, or of its hash tag.
func slotOf(key string) uint16 {
	if _, rest, opened := strings.Cut(key, "{"); opened {
		if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
			key = tag
		}
	}
	var crc uint16
	for _, b := range []byte(key) {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ (crc>>15)*0x1021
		}
	}
	return crc % slotCount
}

// findNode starts afresh from the known node that answers first.
func (r *router) findNode(silence time.Duration) error {
	r.mu.Lock()
	nodes := slices.Clone(r.nodes)
	r.mu.Unlock()
	alive, err := poll(nodes, 0, 0, func(address string) (string, error) {
		_, err := r.links.send(address, silence)
		return address, err
	})
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale, r.home = false, alive[0]
	clear(r.moved)
	return nil
}

// findMasters lists the servers that may hold keys, and learns all the nodes of a cluster.
func (r *router) findMasters(silence time.Duration) ([]string, error) {
	if err := r.prepare(silence); err != nil {
		return nil, err
	}
	home := r.addressOf("")
	if _, err := r.links.send(home, silence); err != nil || !r.clustered.Load() {
		return []string{home}, err
	}
	results, err := r.links.send(home, silence, []string{"CLUSTER", "SLOTS"}, []string{"CLUSTER", "NODES"})
	if err != nil {
		return nil, err
	}
	masters, nodes, err := parseSlots(home, results[0])
	if err != nil {
		return nil, &fault{home, err}
	}
	// A user who is denied NODES goes without the masters that have no slots.
	table, _ := results[1].ToString()
	masters = append(masters, mastersWithoutSlots(home, table, slices.ContainsFunc(masters, hasName))...)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes = distinct(slices.Concat(r.target.addresses, nodes))
	if len(masters) == 0 {
		return []string{home}, nil
	}
	return distinct(masters), nil
}

func hasName(address string) bool {
	_, err := netip.ParseAddrPort(address)
	return err != nil
}

func distinct(addresses []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(addresses)))
}

// parseSlots reads rows of the form [first, last, master, replica...], where a node is [host, port, ...].
func parseSlots(source string, result rueidis.RedisResult) (masters, nodes []string, err error) {
	rows, err := result.ToArray()
	for _, row := range rows {
		columns, _ := row.ToArray()
		for i := 2; i < len(columns); i++ {
			node, _ := columns[i].ToArray()
			if len(node) < 2 {
				return nil, nil, errStrangeReply
			}
			host, _ := node[0].ToString()
			port, _ := node[1].AsInt64()
			address := announced(source, host+":"+strconv.FormatInt(port, 10))
			nodes = append(nodes, address)
			if i == 2 {
				masters = append(masters, address)
			}
		}
	}
	return masters, nodes, err
}

// mastersWithoutSlots finds the live masters that CLUSTER SLOTS leaves out. One holds keys while its first slot
// is on its way there. A line of CLUSTER NODES is an id, IP:PORT@BUS[,NAME...], flags, five more fields, and slots.
func mastersWithoutSlots(source, table string, byName bool) (masters []string) {
	for line := range strings.Lines(table) {
		// A slot in brackets is not the node's yet.
		fields := slices.DeleteFunc(strings.Fields(line), func(field string) bool { return field[0] == '[' })
		if len(fields) == 8 && strings.TrimPrefix(fields[2], "myself,") == "master" {
			address, more, _ := strings.Cut(fields[1], "@")
			if extras := strings.Split(more, ","); byName && len(extras) > 1 && extras[1] != "" {
				address = extras[1] + ":" + address[strings.LastIndex(address, ":")+1:]
			}
			masters = append(masters, announced(source, address))
		}
	}
	return masters
}

// announced makes an address of a HOST:PORT that source gave. IPv6 may lack brackets, and no host means that of source.
func announced(source, hostPort string) string {
	colon := strings.LastIndex(hostPort, ":")
	sourceHost, _, _ := net.SplitHostPort(source)
	return net.JoinHostPort(cmp.Or(strings.Trim(hostPort[:max(colon, 0)], "[]"), sourceHost), hostPort[colon+1:])
}

// redirection is where a node's error says to ask: from now on, or for ASK only once. Other errors give no address.
func redirection(source string, err error) (address string, once bool) {
	if !serverSaid(err, "MOVED ", "ASK ") {
		return "", false
	}
	words := strings.Fields(err.Error())
	return announced(source, words[len(words)-1]), words[0] == "ASK"
}

// place remembers at which node of a cluster a key was found.
func (r *router) place(key, address string) {
	if !r.clustered.Load() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.moved[slotOf(key)] = address
	if !slices.Contains(r.nodes, address) {
		r.nodes = append(r.nodes, address)
	}
}

// replicasOfSlot counts those that CLUSTER SLOTS lists. It leaves out a replica once most masters agree that it has failed.
func replicasOfSlot(slot uint16, result rueidis.RedisResult) (int, error) {
	const firstReplica = 3
	rows, err := result.ToArray()
	for _, row := range rows {
		if columns, _ := row.ToArray(); len(columns) >= firstReplica {
			first, _ := columns[0].AsInt64()
			if last, _ := columns[1].AsInt64(); first <= int64(slot) && int64(slot) <= last {
				return len(columns) - firstReplica, nil
			}
		}
	}
	return 0, err
}
