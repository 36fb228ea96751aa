package guard

// This file answers "is this the same call as that one?", for each feature that asks:
//
//	a derived key     the program and its arguments make the key, and rules.Origin has the host, directory and variables
//	--join            Identity: the command, the variables that it names or is given, the input and the user
//	--defer           JobIdentity: all that, with the directory, the hooks and the further keys
//
// Arguments and values may be secret, so only digests of them are stored.

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unicode"

	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/text"
)

// derive sets the key of a call that has none. It takes no account of Shell, so that a new shell in the settings leaves each key its state.
func (s *Spec) derive(where place, found proc.Program) {
	plain := *s
	if plain.Shell = nil; len(s.Shell) > 0 {
		found, _ = where.Find(plain.Argv())
	}
	args := plain.Argv()
	written, resolved := absolutePaths(cmp.Or(found.Path, proc.FirstWord(args[0])))
	s.Derived = rules.Origin{Dir: text.Raw(s.physicalDir()), DirMatters: s.Script != "" || s.Dir != "" || !strings.Contains(args[0], "/")}
	s.Key, s.Derived.Command = deriveKey(resolved, args[1:])
	s.Derived.Host, _ = os.Hostname()
	if values := s.commandValues(); len(values)+len(s.EnvFiles) > 0 {
		s.Derived.Variables, s.Derived.Values = namesOf(values), digest([]string{s.Key}, values, text.Convert[string](s.EnvFiles))
	}
	// /bin and /sbin are links on most systems, and never move.
	if written != resolved && !strings.HasPrefix(written, "/bin/") && !strings.HasPrefix(written, "/sbin/") {
		s.linkKey, _ = deriveKey(written, args[1:])
	}
}

// absolutePaths gives a program's path as it was written, and with the links in its directory followed.
// A link in the name is never followed, as the name tells a multi-call program what to be.
func absolutePaths(path string) (written, resolved string) {
	dir, name := filepath.Split(path)
	if dir == "" {
		return path, path
	}
	if !filepath.IsAbs(dir) {
		workingDir, _ := filepath.Abs(".")
		dir = workingDir + "/" + dir
	}
	written = filepath.Join(dir, name)
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return written, filepath.Join(target, name)
	}
	return written, written
}

// deriveKey must never change: old and new releases have to find the same lock. It also returns the next 64 bits of the key's hash.
func deriveKey(path string, args []string) (key, more string) {
	sum := sha256.Sum256([]byte(strings.Join(append([]string{path}, args...), "\x00")))
	return programName(path) + "-" + hex.EncodeToString(sum[:4]), hex.EncodeToString(sum[4:12])
}

// physicalDir is the directory in which the command would start, by whatever links that was reached.
func (s Spec) physicalDir() string {
	if s.Dir == "" {
		dir, _ := syscall.Getwd()
		return dir
	}
	dir, _ := filepath.EvalSymlinks(string(s.Dir))
	return cmp.Or(dir, string(s.Dir))
}

// Identity is the same for two calls if the result of one can stand for the other's. The input is known by its digest.
func (s Spec) Identity(program proc.Program, input string) string {
	path, _ := filepath.Abs(program.Path)
	return digest([]string{path, string(s.Dir), input, fmt.Sprint(os.Geteuid())}, s.Argv()[1:], text.Convert[string](s.EnvFiles), s.commandValues())
}

// JobIdentity is the same for two deferred calls if one job can do all that both ask.
func (s Spec) JobIdentity(program proc.Program, input string) string {
	parts := [][]string{{s.Identity(program, input), s.physicalDir(), s.Derived.Host, s.Ping}, s.namedValues(s.Scripts()...)}
	for _, hooks := range []Hooks{s.OnSuccess, s.OnFailure, s.OnRejected} {
		parts = append(parts, text.Convert[string](hooks))
	}
	for _, claim := range s.AndKeys {
		parts = append(parts, []string{claim.Key})
	}
	return digest(parts...)
}

func digest(parts ...[]string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:12])
}

// variableUse matches $NAME, ${NAME...} and ${#NAME}, also in quotes, since an inner shell may expand those.
var variableUse = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$(?:\{[#!]?)?([A-Za-z_]\w*)`) })

// arithmeticUse matches $((...)), in which a name needs no "$".
var arithmeticUse = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\$\(\(.*?\)\)`) })

func isNotInName(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// commandValues has, as NAME=VALUE, the variables of --env and those that the command names. It may do so in an argument, as in: sh -c 'echo $DB'
func (s Spec) commandValues() []string {
	values := append(s.namedValues(append([]text.Raw{s.Script}, s.Args...)...), text.Convert[string](slices.Concat(s.Env, s.Sent))...)
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// namedValues has, as NAME=VALUE, the variables that some command strings name and that the caller or --env has set.
func (s Spec) namedValues(scripts ...text.Raw) []string {
	var names []string
	for _, script := range scripts {
		if strings.Contains(string(script), "$") {
			for _, use := range variableUse().FindAllStringSubmatch(string(script), -1) {
				names = append(names, use[1])
			}
			for _, sum := range arithmeticUse().FindAllString(string(script), -1) {
				names = append(names, strings.FieldsFunc(sum, isNotInName)...)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	environ := place{variables: text.Convert[string](s.Env)}.over(Without(os.Environ()))
	return slices.Sorted(slices.Values(slices.DeleteFunc(environ, func(entry string) bool { return !slices.Contains(names, nameOf(entry)) })))
}

// loginVariables are those of which a worker has values of its own.
var loginVariables = []string{"HOME", "HOSTNAME", "LANG", "LOGNAME", "PATH", "PWD", "SHELL", "TERM", "USER"}

// CallersVariables names those that the call takes from its caller: by --env NAME, or by naming one that is set and that nothing else supplies.
func (s Spec) CallersVariables() []string {
	names := namesOf(s.namedValues(append(s.Scripts(), s.Args...)...))
	if len(names) > 0 {
		where, _ := s.readPlace()
		supplied := slices.Concat(loginVariables, namesOf(where.variables))
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(supplied, name) || strings.HasPrefix(name, "GUARD_") })
	}
	return slices.Compact(slices.Sorted(slices.Values(append(names, namesOf(text.Convert[string](s.Sent))...))))
}

// CheckSent fails if a job for another host names a variable that its caller has set, and that it would lack there.
func (s Spec) CheckSent() error {
	for _, name := range s.CallersVariables() {
		if !slices.Contains(namesOf(text.Convert[string](s.Sent)), name) {
			return fmt.Errorf("the command or a hook names $%[1]s, which a job on Redis does not inherit; send it with --env %[1]s, or unset it to mean the worker's", name)
		}
	}
	return nil
}

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

func namesOf(entries []string) (names []string) {
	for _, entry := range entries {
		names = append(names, nameOf(entry))
	}
	return names
}

// FromElsewhere is the answer to a call with a derived key that would share with one from elsewhere, as in "is refused by a call on the host web1".
func FromElsewhere(key, would string) error {
	return fmt.Errorf("with no --key, this call %s; give each a key of its own, or both --key %s if they are the same work", would, text.Quote(key))
}
