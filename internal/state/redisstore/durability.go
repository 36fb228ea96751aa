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
func (r *router) sendWithQuestions(l *link, silence time.Duration, batch []*serverCall, commands [][]string) ([]rueidis.RedisResult, error) {
	if r.target.unchecked {
		return l.send(silence, commands...)
	}
	var surveyQuestions, replicaQuestions [][]string
	if l.survey.Load() == nil {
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
		// A master keeps its backlog for an hour after its last replica has gone, which leaves time to mend that one.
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
	for _, change := range changes {
		switch {
		case isPresent || change.Urgent || change.Delete:
		case policy != "noeviction" && server.info["maxmemory"] != "0":
			return refuse(fmt.Sprintf("its policy %q may evict guard's keys: set maxmemory-policy noeviction", policy))
		case change.Durable && server.info["aof_enabled"] != "1" && !s.router.replicated.Load():
			return refuse("it has no append-only file and no replica, so a crash would lose a job, a pause " +
				"or a rule that remembers more than a minute: set appendonly yes")
		}
	}
	return nil
}
