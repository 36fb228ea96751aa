package guard

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"guard/internal/ping"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/secret"
	"guard/internal/text"
)

// place is what --dir, --env and --env-file give a command or a hook.
type place struct {
	proc.Place
	// variables are NAME=VALUE entries, of which a later one outranks an earlier.
	variables []string
}

// readPlace checks the directory and reads the env files, as they are now.
// Its error is a failed start. The place then has all that could be read, for the hook that reports the failure.
func (s Spec) readPlace() (place, error) {
	where := place{Place: proc.Place{Dir: string(s.Dir)}}
	err := where.CheckDir()
	for _, path := range s.EnvFiles {
		variables, readErr := secret.Variables(string(path))
		where.variables, err = append(where.variables, variables...), cmp.Or(err, readErr)
	}
	where.variables = Without(append(where.variables, text.Convert[string](s.Env)...))
	for _, entry := range where.variables {
		if dirs, isPath := strings.CutPrefix(entry, "PATH="); isPath {
			where.SearchPath = dirs
		}
	}
	if err != nil {
		return where, &proc.StartError{Name: append(s.Argv(), "")[0], Cause: err.Error(), Status: rules.StatusFault, Transient: proc.IsShortage(err)}
	}
	return where, nil
}

// hookPlace is the place of the latest attempt, if there was one. If the directory is missing, a hook must still report that,
// but its relative paths must touch nobody's files. It then gets an empty directory, which leave removes.
func (c *Call) hookPlace() (where place, leave func(), err error) {
	if c.place != nil {
		where = *c.place
	} else {
		where, _ = c.Spec.readPlace()
	}
	if where.CheckDir() == nil {
		return where, func() {}, nil
	}
	where.Dir, err = os.MkdirTemp("", "guard-hook-")
	return where, func() { os.RemoveAll(where.Dir) }, err
}

// over returns an environment in which the place's variables replace those of the same name.
func (p place) over(environ []string) (merged []string) {
	own := p.variables
	if p.Dir != "" {
		own = append(slices.Clip(own), "PWD="+p.Dir)
	}
	if len(own) == 0 {
		return environ
	}
	seen := map[string]bool{}
	for _, entry := range slices.Backward(slices.Concat(environ, own)) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name], merged = true, append(merged, entry)
		}
	}
	slices.Reverse(merged)
	return merged
}

// newMonitor returns nil if the call has no --ping, or if the file with its URL is of no use.
func (s Spec) newMonitor() (*ping.Monitor, error) {
	url, err := secret.Resolve(s.Ping)
	if url != s.Ping && err == nil {
		if err = ping.Check(url); err != nil {
			return nil, fmt.Errorf("the URL in %s: %w", strings.TrimPrefix(s.Ping, secret.Prefix), err)
		}
	}
	return ping.New(url, s.Key, s.PingOutput), err
}
