// Package backend opens the store that a call has chosen.
package backend

import (
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"guard/internal/secret"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/state/redisstore"
)

// MinLease is the shortest Lease.
const MinLease = redisstore.MinLease

const homeStateDir = "~/.local/state/guard"

// Choice says where state is kept: in Redis if that is set, and otherwise in StateDir. Redis is a URL, or "file:" and the path of one.
type Choice struct {
	// StateDir is not in the JSON, which would spoil a path that is not UTF-8.
	StateDir string        `json:"-"`
	Redis    string        `json:"redis,omitempty"`
	Lease    time.Duration `json:"lease_ns,omitempty"`
}

// Open returns the chosen store. It neither connects nor writes.
func (c Choice) Open() (state.Store, error) {
	if c.Redis != "" {
		url, err := secret.Resolve(c.Redis)
		if err != nil {
			return nil, err
		}
		return redisstore.New(redisstore.Options{URL: url, Password: os.Getenv("GUARD_REDIS_PASSWORD"), Lease: c.Lease})
	}
	dir, err := c.Dir()
	if err != nil {
		return nil, err
	}
	return filestore.New(dir), nil
}

// Dir is the absolute path of the state directory.
func (c Choice) Dir() (string, error) {
	if c.StateDir != "" {
		return AbsolutePath(c.StateDir)
	}
	dir, err := AbsolutePath(homeStateDir)
	if os.Getenv("INVOCATION_ID") != "" || os.Getenv("STATE_DIRECTORY") != "" {
		return serviceDir(dir, err)
	}
	return dir, err
}

// AbsolutePath also expands a leading tilde, which reaches guard as it is from a crontab's variables.
func AbsolutePath(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := homeDir()
		if err != nil {
			return "", err
		}
		path = home + path[1:]
	}
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = dir + "/" + path
	}
	return resolveParents(path), nil
}

// resolveParents replaces each ".." as the kernel would. Package filepath takes "link/../x" for "x", wherever the link leads.
func resolveParents(path string) string {
	const parent = "/.."
	if last := strings.LastIndex(path+"/", parent+"/"); last >= 0 {
		if resolved, err := filepath.EvalSymlinks(path[:last+len(parent)]); err == nil {
			return filepath.Join(resolved, path[last+len(parent):])
		}
	}
	return path
}

// homeDir is $HOME, unless that is unset or, as under sudo, another user's.
func homeDir() (string, error) {
	home := os.Getenv("HOME")
	var stat syscall.Stat_t
	if home != "" && (syscall.Stat(home, &stat) != nil || int(stat.Uid) == os.Geteuid()) {
		return home, nil
	}
	if account, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil && account.HomeDir != "" {
		return account.HomeDir, nil
	}
	if home == "" {
		return "", errors.New("there is no home directory to keep state in; set GUARD_STATE_DIR")
	}
	return home, nil
}
