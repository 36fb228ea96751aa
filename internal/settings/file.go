package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/BurntSushi/toml"
	"golang.org/x/sys/unix"

	"guard/internal/state/backend"
)

const (
	systemFile  = "/etc/guard/config.toml"
	userFile    = "~/.config/guard/config.toml"
	dropInDir   = "conf.d"
	maxFileSize = 1 << 20
	maxDropIns  = 1000
	// maxDropInSize is for all the files of one conf.d together.
	maxDropInSize = 4 << 20
)

// readFiles reads the file that was named, or else the user's and then the system's, each with its drop-ins.
// The catalog is empty, and not nil, after an error.
func (s *Settings) readFiles() (*catalog, error) {
	paths, isNamed, err := s.mainFiles()
	if err != nil {
		return &catalog{}, err
	}
	all := &catalog{own: map[string][]*table{}}
	for _, path := range paths {
		var files []*file
		if main, err := s.readFile(path, s.checkDirectory); err == nil {
			files, all.mains = append(files, main), append(all.mains, main)
		} else if isNamed || !isAbsent(path, err) {
			return &catalog{}, err
		}
		dropIns, skipped, broken := s.readDropIns(filepath.Join(filepath.Dir(path), dropInDir))
		all.add(append(files, dropIns...))
		all.skipped, all.broken = append(all.skipped, skipped...), append(all.broken, broken...)
	}
	if len(all.patterns) > maxPatterns {
		return &catalog{}, fmt.Errorf("%s: there are %d patterns, and the limit is %d", all.patterns[maxPatterns].path, len(all.patterns), maxPatterns)
	}
	return all, nil
}

func (s *Settings) mainFiles() (paths []string, isNamed bool, err error) {
	named, isNamed := s.configPath, s.configPath != ""
	if !isNamed {
		named, isNamed = os.LookupEnv("GUARD_CONFIG")
		named = strings.TrimSpace(named)
	}
	if !isNamed {
		if own, err := backend.AbsolutePath(userFile); err == nil {
			paths = append(paths, own)
		}
		return append(paths, systemFile), false, nil
	} else if named == "" || named == os.DevNull {
		return nil, true, nil
	}
	path, err := backend.AbsolutePath(named)
	return []string{path}, true, err
}

// IgnoreFiles makes this call read no settings file.
func (s *Settings) IgnoreFiles() { s.configPath = os.DevNull }

// readDropIns returns the sound files of a conf.d, those whose names it passes over, and what is wrong with each of the others.
func (s *Settings) readDropIns(dir string) (sound []*file, skipped []string, broken []error) {
	entries, err := os.ReadDir(dir)
	if err != nil && isAbsent(dir, err) {
		return nil, nil, nil
	}
	// Editors leave hidden files such as .#backup.toml.
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		isHidden, isTOML := strings.HasPrefix(entry.Name(), "."), strings.HasSuffix(entry.Name(), ".toml")
		if !isHidden && !isTOML {
			skipped = append(skipped, filepath.Join(dir, entry.Name()))
		}
		return isHidden || !isTOML
	})
	if len(entries) > maxDropIns {
		err = fmt.Errorf("it has %d files, and the limit is %d", len(entries), maxDropIns)
	}
	if err = cmp.Or(err, s.checkDirectory(dir)); err != nil {
		return nil, nil, []error{unusable(dir, err)}
	}
	size := 0
	for _, entry := range entries {
		f, err := s.readFile(filepath.Join(dir, entry.Name()), func(string) error { return nil })
		if err == nil {
			size, err = size+f.size, f.checkIsDropIn()
		}
		if size > maxDropInSize {
			return nil, nil, []error{unusable(dir, errors.New("its files together are over the limit of 4 MiB"))}
		} else if err != nil {
			broken = append(broken, err)
		} else {
			sound = append(sound, f)
		}
	}
	return sound, skipped, broken
}

// isAbsent reports whether the error in opening a path only means that there are no settings there.
func isAbsent(path string, err error) bool {
	// A service may have a home that it cannot enter, and so no file of its own.
	if errors.Is(err, fs.ErrPermission) && !strings.HasPrefix(path, filepath.Dir(systemFile)+"/") {
		_, err = os.Lstat(path)
		return err != nil
	}
	return errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrNotExist) && danglingLink(path) == ""
}

// danglingLink returns the link that leads nowhere, if that is why a path does not exist. It may be the path's directory.
func danglingLink(path string) string {
	for _, link := range []string{path, filepath.Dir(path)} {
		var stat unix.Stat_t
		if unix.Lstat(link, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFLNK && unix.Stat(link, &stat) != nil {
			return link
		}
	}
	return ""
}

func unusable(path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if errors.Is(err, fs.ErrNotExist) && danglingLink(path) != "" {
		err = fmt.Errorf("the link %s leads nowhere", danglingLink(path))
	}
	return fmt.Errorf("cannot use the settings in %s: %w", Shorten(path), err)
}

func (s *Settings) readFile(path string, checkDirectory func(string) error) (*file, error) {
	content, err := s.readTrusted(path)
	if err == nil {
		err = checkDirectory(filepath.Dir(path))
	}
	if err != nil {
		return nil, unusable(path, err)
	}
	// The library would keep the \r in a command of several lines.
	content = strings.ReplaceAll(content, "\r\n", "\n")
	if line := tooDeepAt(content); line > 0 {
		return nil, fmt.Errorf("%s, line %d: a name has more than %d parts or %d bytes, or values are nested more than %[3]d deep", path, line, maxNesting, maxNameLength)
	}
	var document map[string]any
	_, err = toml.Decode(content, &document)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fmt.Errorf("%s, line %d: %s", path, syntax.Position.Line, explainSyntax(syntax))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return newFile(path, len(content), document)
}

// explainSyntax adds to the library's words the usual cause: a value that was written as on the command line.
func explainSyntax(syntax toml.ParseError) string {
	message := Shorten(syntax.Message)
	if strings.HasPrefix(message, "expected") || strings.HasPrefix(message, "Invalid") {
		message += `; lines look like [keys."sms:*"], timeout = "1h" and log = true`
	}
	return message
}
