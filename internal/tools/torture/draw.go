//go:build linux

package main

import (
	"slices"
	"strconv"

	"guard/internal/tools/torture/checker"
)

func (r *round) drawWaiter(d dice, k key) plan {
	return r.drawRun(d, k, checker.Run, "run", "--wait", spell(d.between(10*ms, 400*ms)))
}

func (r *round) drawRun(d dice, k key, verb checker.Verb, args ...string) plan {
	c := &command{
		life:   oneOf(d, 0, 5*ms, 15*ms, 25*ms, 40*ms, 80*ms),
		status: oneOf(d, 0, 0, 1),
		habit:  oneOf(d, plain, plain, plain, plain, closing, closing, closing, daemonic, stubborn, parental),
	}
	if k.lengthy && d.percent(20) {
		if c.life = 500 * ms; r.onRedis() {
			c.life = r.lease * 5 / 4
		}
	}
	// The child of one attempt would be taken for a survivor of the next one's timeout.
	if c.habit == parental && slices.Contains(k.extra, "--retry") {
		c.habit = plain
	}
	c.anonymous = k.joined && (verb == checker.Run || verb == checker.Join)
	p := plan{Call: checker.Call{Verb: verb, Key: k.Name, Share: k.drawShare(d)}, command: c}
	p.Args = slices.Concat(args, []string{"--key", k.Name}, k.flags(p.Share), k.extra)
	// A cluster cannot change keys of different slots in one step.
	if verb != checker.Park && verb != checker.Join && verb != checker.Supersede && r.store != onCluster {
		r.drawAndKeys(d, &p)
	}
	if verb == checker.Section {
		return p
	}
	if d.percent(5) {
		p.Args = append(p.Args, "--on-success", "true", "--on-failure", "true")
	}
	if d.percent(25) || k.joined {
		p.Logged, p.Args = true, append(p.Args, "--log")
	}
	if d.percent(15) {
		c.input, p.Args = oneOf(d, 1, 5000, 70_000), append(p.Args, "--keep-stdin")
	}
	return p
}

// drawAndKeys names further keys in any order, so that calls cross.
func (r *round) drawAndKeys(d dice, p *plan) {
	for range oneOf(d, 0, 0, 0, 0, 0, 1, 1, 2) {
		other := oneOf(d, r.keys...)
		claim := checker.Claim{Key: other.Name, Share: other.drawShare(d)}
		if !slices.Contains(p.Keys(), other.Name) {
			p.AndKeys, p.Args = append(p.AndKeys, claim), slices.Concat(p.Args, []string{"--and-key", other.Name}, other.flags(claim.Share))
		}
	}
}

func (r *round) drawSection(d dice, k key) plan {
	if k.onlyRuns {
		k.extra = nil
	}
	p := r.drawRun(d, k, checker.Section, "acquire", "--wait", spell(oneOf(d, 0, 100*ms, 400*ms)))
	// A script that ignores TERM may outlast its lease, and its status would be taken for that of release.
	p.command.habit, p.command.status = oneOf(d, plain, closing), 0
	if d.percent(70) {
		p.release = []string{"release", "--key", oneOf(d, p.Keys()...), "--exit", strconv.Itoa(d.IntN(2))}
	}
	return p
}

// drawJoiner leaves out retries and timeouts, whose runs print more or less than one whole output.
func (r *round) drawJoiner(d dice, k key) plan {
	if d.percent(60) || k.onlyRuns {
		k = oneOf(d, slices.DeleteFunc(slices.Clone(r.keys), func(k key) bool { return !k.joined })...)
	}
	p := r.drawRun(d, k, checker.Join, "run", "--join")
	p.Logged = true
	return p
}

// chore is a call with no command.
func chore(verb checker.Verb, k key, args ...string) plan {
	return plan{Call: checker.Call{Verb: verb, Key: k.Name, Args: args}}
}

func pause(verb checker.Verb, k key, target string) plan {
	const span = 120 * ms
	p := chore(verb, k, "pause", target, "--for", spell(span))
	p.Delay = span
	return p
}

func (r *round) drawPrune(_ dice, k key) plan {
	// A prune would explain any job's disappearance, so in every other round it may drop none. The seed says in which.
	if (r.seed+uint64(r.number))%2 == 0 {
		return chore(checker.Other, k, "prune", "--idle", "1d")
	}
	return chore(checker.Prune, k, "prune", "--idle", "0")
}
