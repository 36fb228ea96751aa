package redisstore

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

const slotCount = 16384

// slotRange is a run of slots with one master.
type slotRange struct {
	first, last uint16
	master      string
}

// chart is one server's account of its cluster. A server that is not in one gives only its address.
type chart struct {
	source    string
	clustered bool
	ranges    []slotRange
	nodes     []string
}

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

// surveyCluster asks the known servers whether they form a cluster, and who holds which slots.
func (r *router) surveyCluster(silence time.Duration) error {
	r.mu.Lock()
	nodes, expected := slices.Clone(r.nodes), r.clustered
	r.mu.Unlock()
	charts, err := poll(nodes, 0, func(address string) (chart, error) {
		c, err := r.askNode(address, silence)
		if err == nil && expected && !c.clustered {
			// Hosts that chose differently among independent servers would each hold the same lock.
			err = &fault{address, mistake("this server is not in a cluster: several addresses are for a Cluster, or for sentinels with master_set")}
		}
		return c, err
	})
	if err != nil {
		return err
	}
	c := charts[0]

	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale, r.home, r.clustered, r.ranges = false, c.source, c.clustered, c.ranges
	clear(r.moved)
	r.nodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.target.addresses, c.nodes))))
	return nil
}

func (r *router) askNode(address string, silence time.Duration) (chart, error) {
	// No ACL can deny HELLO, so a lone server needs no permission for CLUSTER.
	results, err := r.links.send(address, silence, []string{"HELLO", "3"})
	if err != nil {
		return chart{}, err
	}
	hello, err := results[0].AsStrMap()
	if err != nil {
		return chart{}, &fault{address, err}
	}
	switch hello["mode"] {
	case "sentinel":
		return chart{}, &fault{address, mistake("this is a sentinel: add master_set=NAME to the URL")}
	case "cluster":
		if results, err = r.links.send(address, silence, []string{"CLUSTER", "SLOTS"}); err != nil {
			return chart{}, err
		}
		c, err := parseSlots(address, results[0])
		if err != nil {
			return chart{}, &fault{address, err}
		}
		return c, nil
	}
	return chart{source: address}, nil
}

// parseSlots reads rows of the form [first, last, master, replica...], where a node is [host, port, ...].
func parseSlots(source string, result rueidis.RedisResult) (chart, error) {
	rows, err := result.ToArray()
	if err != nil {
		return chart{}, err
	}
	c := chart{source: source, clustered: true}
	for _, row := range rows {
		columns, _ := row.ToArray()
		if len(columns) < 3 {
			return chart{}, errStrangeReply
		}
		master := len(c.nodes)
		for _, column := range columns[2:] {
			node, _ := column.ToArray()
			if len(node) < 2 {
				return chart{}, errStrangeReply
			}
			host, _ := node[0].ToString()
			port, _ := node[1].AsInt64()
			c.nodes = append(c.nodes, neighbour(source, host, strconv.FormatInt(port, 10)))
		}
		first, _ := columns[0].AsInt64()
		last, _ := columns[1].AsInt64()
		c.ranges = append(c.ranges, slotRange{uint16(first), uint16(last), c.nodes[master]})
	}
	return c, nil
}

// neighbour is the address of a node that source named. No host means that of source.
func neighbour(source, host, port string) string {
	sourceHost, _, _ := net.SplitHostPort(source)
	return net.JoinHostPort(cmp.Or(strings.Trim(host, "[]"), sourceHost), port)
}

// redirect acts on a MOVED or ASK from source, and reports whether err is one.
// After ASK, only the next attempt goes to the other node.
func (r *router) redirect(request *request, source string, err error) bool {
	words := strings.Fields(err.Error())
	if len(words) != 3 || words[0] != "MOVED" && words[0] != "ASK" || !strings.Contains(words[2], ":") {
		return false
	}
	colon := strings.LastIndex(words[2], ":")
	address := neighbour(source, words[2][:colon], words[2][colon+1:])

	r.mu.Lock()
	defer r.mu.Unlock()
	r.clustered = true
	if !slices.Contains(r.nodes, address) {
		r.nodes = append(r.nodes, address)
	}
	if words[0] == "ASK" {
		request.askAt = address
	} else {
		r.moved[slotOf(request.key)] = address
	}
	return true
}

// masters lists the servers that hold keys, as of the last survey.
func (r *router) masters() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.ranges) == 0 {
		return []string{r.home}
	}
	var masters []string
	for _, owned := range r.ranges {
		if !slices.Contains(masters, owned.master) {
			masters = append(masters, owned.master)
		}
	}
	return masters
}
