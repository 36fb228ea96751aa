package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/state/redisstore"
)

// storeOptions is the choice of store. A worker hands it on to its runners.
type storeOptions struct {
	StateDir string        `json:"state_dir,omitempty"`
	Redis    string        `json:"redis,omitempty"`
	Lease    time.Duration `json:"lease_ns,omitempty"`
}

// app is what the commands share.
type app struct {
	storeOptions
	onStoreError string
	signals      *proc.Signals
}

func (a *app) listen() *proc.Signals {
	if a.signals == nil {
		a.signals = proc.Listen()
	}
	return a.signals
}

func (a *app) addStoreFlags(set *pflag.FlagSet) {
	flags := flagGroup{set, "Store"}
	a.onStoreError = "fail"
	option(flags, "state-dir", &a.StateDir, pathKind("DIR", "/var/lib/guard"), "Keep state here (GUARD_STATE_DIR; default ~/.local/state/guard)")
	option(flags, "redis", &a.Redis, kind[string]{"URL", "redis://db1:6379", nonEmpty[string]}, "Share keys and jobs between hosts (GUARD_REDIS, GUARD_REDIS_PASSWORD)")
	option(flags, "lease", &a.Lease, durationKind(redisstore.MinLease), "On Redis, how long a silent holder keeps its slot (default 15s)")
	option(flags, "on-store-error", &a.onStoreError, choiceKind("fail", "local", "run"), "When run cannot use the store: exit 125 (default), use local files, or run unguarded")
}

// usesRedis also settles which server that is.
func (a *app) usesRedis() bool {
	a.Redis = cmp.Or(a.Redis, strings.TrimSpace(os.Getenv("GUARD_REDIS")))
	return a.Redis != ""
}

func (a *app) openStore() (state.Store, error) {
	if !a.usesRedis() {
		return a.openFiles()
	}
	return redisstore.New(redisstore.Options{URL: a.Redis, Password: os.Getenv("GUARD_REDIS_PASSWORD"), Lease: a.Lease})
}

func (a *app) openFiles() (_ *filestore.Store, err error) {
	// A crontab's variables reach guard with their tilde unexpanded.
	path := cmp.Or(a.StateDir, strings.TrimSpace(os.Getenv("GUARD_STATE_DIR")), "~/.local/state/guard")
	if a.StateDir, err = absolutePath(path); err != nil {
		return nil, err
	}
	return filestore.New(a.StateDir), nil
}

func absolutePath(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := homeDir()
		if err != nil {
			return "", err
		}
		path = home + path[1:]
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	// Not filepath.Abs, whose cleaning would change what "link/../x" means.
	dir, err := os.Getwd()
	return dir + "/" + path, err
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

func (a *app) openKeys() (guard.Keys, error) {
	store, err := a.openStore()
	return guard.Keys{Store: store, Warn: warn}, err
}

// openQueue is enough for looking at jobs and cancelling them.
func (a *app) openQueue() (queue.Queue, error) {
	store, err := a.openStore()
	return queue.Queue{Store: store, Warn: warn}, err
}

// openSignedQueue is for adding and running jobs.
func (a *app) openSignedQueue() (queue.Queue, error) {
	jobs, err := a.openQueue()
	if err != nil || !a.usesRedis() {
		return jobs, err
	}
	if jobs.Secret = strings.TrimSpace(os.Getenv(queue.SecretVariable)); jobs.Secret == "" {
		return jobs, fmt.Errorf("jobs on Redis are signed, so set %s to the same secret here and for every worker", queue.SecretVariable)
	}
	return jobs, nil
}
