//go:build linux

package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"guard/internal/testkit/redistest"
	"guard/internal/tools/torture/checker"
)

// guardLine is the command line for some arguments, on the call's store.
func (r *round) guardLine(p plan, args []string) []string {
	return slices.Concat([]string{r.dir.guard(), args[0]}, r.storeFlags(p), args[1:])
}

func (r *round) commandOf(p plan) *exec.Cmd {
	line := r.guardLine(p, p.Args)
	switch {
	case p.Verb == checker.Section:
		return r.scriptOf(p, line)
	case p.command == nil:
		return exec.Command(line[0], line[1:]...)
	}
	guard := exec.Command(line[0], slices.Concat(line[1:], []string{"--"}, p.command.args(r.self))...)
	if p.command.input > 0 {
		guard.Stdin = bytes.NewReader(p.command.stdin())
	}
	return guard
}

// scriptOf is a shell that acquires, and then becomes the command, so that a fault that hits the command hits the holder.
func (r *round) scriptOf(p plan, acquire []string) *exec.Cmd {
	then := p.command.args(r.self)
	if p.release != nil {
		then = append(then, r.guardLine(p, p.release)...)
	}
	var words []string
	for i := range acquire {
		words = append(words, fmt.Sprintf(`"${%d}"`, i+1))
	}
	script := fmt.Sprintf(`%s || exit; shift %d; exec "$@"`, strings.Join(words, " "), len(acquire))
	shell := exec.Command("/bin/sh", slices.Concat([]string{"-c", script, "section"}, acquire, then)...)
	// If the shell is killed, its acquire is adopted by a process of another session, as it would be by init.
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return shell
}

func (r *round) environment(p plan) []string {
	env := append(inherited("PATH", "TMPDIR"), "HOME="+r.path(), "GUARD_CONFIG=", "GUARD_QUEUE_SECRET=only-for-the-torture-campaign")
	if p.drill != nil {
		env = append(env, p.drill.tag())
	}
	if p.command != nil && p.command.anonymous {
		env = append(env, descriptionVariable+"="+p.command.description())
	}
	rerun := "no"
	if p.Verb == checker.Reschedule {
		rerun = strconv.Itoa(p.ID)
	}
	return append(env, rerunVariable+"="+rerun)
}

func (r *round) storeFlags(p plan) []string {
	// A name gives the call a store apart from the storm's.
	name := ""
	switch {
	case p.drill != nil:
		name = p.drill.name
	case r.sabotage && p.Verb == checker.Run:
		name = "call-" + strconv.Itoa(p.ID)
	}
	switch {
	case r.onRedis() && p.drill != nil:
		return redisFlags(r.drillURL, name, max(p.lease, r.lease))
	case failsOver(r.store):
		return redisFlags(r.url, cmp.Or(name, "guard"), max(r.lease, failoverLease))
	case r.onRedis():
		return redisFlags(r.url, cmp.Or(name, "guard"), r.lease)
	case name != "":
		return []string{"--state-dir", r.path(name)}
	}
	return []string{"--state-dir", r.stateDir()}
}

func redisFlags(url, prefix string, lease time.Duration) []string {
	return []string{"--redis", redistest.WithOption(url, "prefix", prefix), "--lease", spell(lease)}
}
