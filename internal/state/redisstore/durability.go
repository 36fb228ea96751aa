package redisstore

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"guard/internal/state"
)

const waiveAdvice = ", or accept the risk with check_durability=false in the URL"

// survey is what a server says of how it keeps data.
type survey struct {
	address string
	info    map[string]string
	// err is the server's refusal to say.
	err error
}

// sendWithQuestions adds to a pipeline what guard must know of the server, so that asking costs no round trip:
// its settings once for each link, and the state of its replicas after each change.
// A server with no append-only file is surveyed each time, as it is only as safe as the replicas that it has now.
func (r *router) sendWithQuestions(l *link, silence time.Duration, batch []*serverCall, commands [][]string) ([]rueidis.RedisResult, error) {
	if r.target.unchecked {
		return l.send(silence, commands...)
	}
	var surveyQuestions, replicaQuestions [][]string
	if known := l.survey.Load(); known == nil || known.info["aof_enabled"] == "0" {
		// Before Redis 7, INFO takes one section at a time.
		surveyQuestions = [][]string{{"INFO", "memory"}, {"INFO", "persistence"}, {"INFO", "replication"}}
	}
	if slices.ContainsFunc(batch, func(call *serverCall) bool { return call.mustReplicate }) {
		replicaQuestions = r.replicaQuestions()
	}
	results, err := l.send(silence, slices.Concat(commands, surveyQuestions, replicaQuestions)...)
	if err != nil {
		return nil, err
	}
	answers := results[len(commands):]
	if surveyQuestions != nil {
		found := &survey{address: l.address}
		if found.info, found.err = parseInfo(answers[:len(surveyQuestions)]...); !isOutage(found.err) {
			l.survey.Store(found)
		}
		// A master with a backlog has lately had a replica, which may be taking over.
		if found.info["repl_backlog_active"] == "1" || len(parseReplicas(found.info)) > 0 {
			r.replicated.Store(true)
		}
	}
	for _, call := range batch {
		if call.mustReplicate {
			call.replication = parseReplication(call.key, answers[len(surveyQuestions):][:len(replicaQuestions)])
		}
	}
	return results, nil
}

func parseInfo(results ...rueidis.RedisResult) (map[string]string, error) {
	info := map[string]string{}
	for _, result := range results {
		text, err := result.ToString()
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(text) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
			info[name] = value
		}
	}
	return info, nil
}

// checkDurability refuses changes that the server might forget. It lets pass those that end or drop something,
// and those of a caller that is already present, whose work would otherwise go unrecorded.
func (s *Store) checkDurability(server *survey, changes ...state.Change) error {
	if server == nil {
		return nil
	}
	refuse := func(reason string) error { return &fault{server.address, mistake(reason + waiveAdvice)} }
	if server.err != nil {
		return refuse(fmt.Sprintf("it will not tell whether it keeps its data (%s)", describe(server.err)))
	}
	s.mu.Lock()
	isPresent := len(s.held) > 0
	s.mu.Unlock()
	policy := server.info["maxmemory_policy"]
	isLive := func(r replica) bool { return r.lag <= replicaSilence }
	for _, change := range changes {
		switch {
		case isPresent || change.Urgent || change.Delete:
		case policy != "noeviction" && server.info["maxmemory"] != "0":
			return refuse(fmt.Sprintf("its policy %q may evict guard's keys: set maxmemory-policy noeviction", policy))
		case change.Durable && server.info["aof_enabled"] != "1" && !slices.ContainsFunc(parseReplicas(server.info), isLive):
			return refuse("it has no append-only file and no live replica, so a crash would lose a job, a pause " +
				"or a rule that remembers more than a minute: set appendonly yes")
		}
	}
	return nil
}
