package proc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The statuses that shells give a command that cannot be started.
const (
	NotExecutable = 126
	NotFound      = 127
)

const shell = "/bin/sh"

// defaultPath is what execvp searches when PATH is unset.
const defaultPath = "/bin:/usr/bin"

// Program is a command whose executable has been found.
type Program struct {
	Path string
	Args []string
	// Dir, unless empty, is where it starts.
	Dir string
}

// Place is where commands are looked up and started. What it leaves empty is as for guard itself.
type Place struct {
	// Dir is absolute, and SearchPath is a value of PATH.
	Dir, SearchPath string
}

// locate returns the path by which guard reaches a file that the command would reach by the given one.
func (p Place) locate(path string) string {
	if p.Dir == "" || strings.HasPrefix(path, "/") {
		return path
	}
	return p.Dir + "/" + strings.TrimPrefix(path, "./")
}

// CheckDir says why no command could start in Dir.
func (p Place) CheckDir() error {
	if p.Dir == "" {
		return nil
	}
	if err := unix.Access(p.Dir+"/.", unix.X_OK); err != nil {
		return fmt.Errorf("cannot enter the directory %s: %w", p.Dir, err)
	}
	return nil
}

// StartError is a command that could not be started.
type StartError struct {
	Name  string
	Cause string
	// Status is NotExecutable or NotFound, unless the fault is not the program's.
	Status int
	// Transient is set for a shortage that may pass, such as of processes or descriptors.
	Transient bool
}

func (e *StartError) Error() string {
	return fmt.Sprintf("cannot run %q: %s", FirstWord(e.Name), e.Cause)
}

// FirstWord cuts a command string or a NAME=VALUE that was taken for a program, since the rest may be a password.
func FirstWord(name string) string {
	if end := strings.IndexAny(name, " =/"); end >= 0 && end < len(name)-1 && name[end] != '/' {
		return name[:end+1] + "..."
	}
	return name
}

// Find looks a command up from guard's own place.
func Find(args []string) (Program, error) { return Place{}.Find(args) }

// Find looks a command up as execvp does, which exec.LookPath does not.
func (p Place) Find(args []string) (Program, error) {
	name := args[0]
	lookUp := p.search
	if strings.Contains(name, "/") {
		lookUp = p.examine
	}
	found, err := lookUp(name)
	if err != nil {
		return Program{}, err
	}
	if endsInReturn(found.interpreter, found.argument) {
		return Program{}, &StartError{Name: name, Cause: "it has Windows (CRLF) line ends; convert it with dos2unix", Status: NotFound}
	}
	return Program{Path: found.path, Args: args, Dir: p.Dir}, nil
}

// candidate is an executable file, with its #! line if it has one.
type candidate struct{ path, interpreter, argument string }

func candidateAt(path string) candidate {
	interpreter, argument := readShebang(path)
	return candidate{path, interpreter, argument}
}

func (p Place) examine(name string) (candidate, error) {
	path := p.locate(name)
	if err := executable(path); err != nil {
		return candidate{}, startError(path, err)
	}
	return candidateAt(path), nil
}

func (p Place) search(name string) (candidate, error) {
	dirs, isSet := os.LookupEnv("PATH")
	if !isSet {
		dirs = defaultPath
	}
	failure := &StartError{Name: name, Cause: "not found in PATH (" + dirs + ")", Status: NotFound}
	if p.SearchPath != "" {
		// It may come from an env file, whose values are never shown.
		dirs, failure.Cause = p.SearchPath, "not found in the PATH that --env or --env-file sets"
	}
	if strings.ContainsAny(name, " =|;") {
		failure.Cause += "; for a command string, use -c"
	}
	if name == "" {
		return candidate{}, failure
	}
	// A script whose interpreter is gone, as in an old virtualenv, is used only if no later directory has the name.
	var stale candidate
	for dir := range strings.SplitSeq(dirs, ":") {
		path := p.locate(cmp.Or(dir, ".") + "/" + name)
		switch err := executable(path); {
		case err == nil:
			found := candidateAt(path)
			if found.interpreter == "" || unix.Access(found.interpreter, unix.X_OK) == nil {
				return found, nil
			}
			stale = cmp.Or(stale, found)
		case failure.Status == NotFound && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR):
			failure = startError(path, err)
		}
	}
	if stale.path != "" {
		return stale, nil
	}
	return candidate{}, failure
}

func executable(path string) error {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return unix.Access(path, unix.X_OK)
	case unix.S_IFDIR:
		return unix.EISDIR
	}
	return unix.EACCES
}

// startError names the real cause, where the kernel's error would blame the wrong file.
func startError(path string, err error) *StartError {
	failure := &StartError{Name: path, Cause: err.Error(), Status: NotExecutable, Transient: IsShortage(err)}
	interpreter, _ := readShebang(path)
	switch usable := executable(path) == nil; {
	case usable && interpreter != "" && executable(interpreter) != nil:
		failure.Cause = fmt.Sprintf("its interpreter %q is missing or not executable; mend the #! line", interpreter)
	case usable && errors.Is(err, unix.ENOENT):
		failure.Cause = "its interpreter or loader is missing; it may be built for another system"
	case !usable && errors.Is(err, unix.EACCES) && unix.Access(path, unix.F_OK) == nil:
		failure.Cause = "permission denied; it is not executable (chmod +x)"
	}
	if errors.Is(err, unix.ENOENT) {
		failure.Status = NotFound
	}
	return failure
}

// IsShortage reports whether a process could not be started for a reason that may pass.
func IsShortage(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	return slices.Contains([]unix.Errno{unix.EAGAIN, unix.ENOMEM, unix.EMFILE, unix.ENFILE, unix.ETXTBSY}, errno)
}

// readShebang splits a script's #! line as the kernel does, keeping any carriage return.
func readShebang(path string) (interpreter, argument string) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", ""
	}
	defer unix.Close(fd)
	var head [256]byte
	n, _ := unix.Pread(fd, head[:], 0)
	line, isScript := bytes.CutPrefix(head[:max(n, 0)], []byte("#!"))
	if !isScript {
		return "", ""
	}
	line, _, _ = bytes.Cut(line, []byte("\n"))
	words := strings.Trim(strings.ReplaceAll(string(line), "\t", " "), " ")
	interpreter, argument, _ = strings.Cut(words, " ")
	return interpreter, strings.TrimLeft(argument, " ")
}

// endsInReturn spots a #! line that a carriage return is sure to break. Others are left alone: "perl -w\r" works.
func endsInReturn(interpreter, argument string) bool {
	isStrict := strings.HasSuffix(interpreter, "sh") ||
		strings.HasSuffix(interpreter, "/env") && !strings.HasPrefix(argument, "-")
	return strings.HasSuffix(interpreter, "\r") || isStrict && strings.HasSuffix(argument, "\r")
}
