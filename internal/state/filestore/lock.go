package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// lockPatience is only ever spent behind a guard that was stopped in mid-update.
const lockPatience = 30 * time.Second

// lock takes the directory's exclusive lock and returns its release.
// It fails with fs.ErrNotExist if the directory was removed meanwhile.
func (d *dir) lock() (unlock func(), err error) {
	lock := flock.New(d.path, flock.SetFlag(os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_NONBLOCK))
	unlock = func() { _ = lock.Unlock() }
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = awaitLock(lock)
	}
	if err == nil && !d.isLockedBy(lock) {
		unlock()
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, d.fault("lock", "", err)
	}
	return unlock, nil
}

func awaitLock(lock *flock.Flock) error {
	result, abandoned := make(chan error), make(chan struct{})
	go func() {
		err := lock.Lock()
		for errors.Is(err, unix.EINTR) {
			err = lock.Lock()
		}
		select {
		case result <- err:
		case <-abandoned:
			_ = lock.Unlock()
		}
	}()
	select {
	case err := <-result:
		return err
	case <-time.After(lockPatience):
		close(abandoned)
		return fmt.Errorf("another guard has held it for %s, and may be stopped", lockPatience)
	}
}

func (d *dir) isLockedBy(lock *flock.Flock) bool {
	var own unix.Stat_t
	info, err := lock.Stat()
	if err != nil || unix.Fstat(d.fd, &own) != nil {
		return false
	}
	locked, ok := info.Sys().(*syscall.Stat_t)
	return ok && locked.Dev == own.Dev && locked.Ino == own.Ino && own.Nlink > 0
}

// lockShard opens and locks the directory of a record, and returns how to let go of both.
func lockShard(area *dir, kind state.Kind, hash string) (shard *dir, release func(), err error) {
	// Tools that clear away empty directories may take the shard between opening and locking.
	for range 3 {
		var unlock func()
		if shard, err = area.sub(create, string(kind), shardOf(hash)); err == nil {
			if unlock, err = shard.lock(); err == nil {
				return shard, func() { unlock(); shard.close() }, nil
			}
			shard.close()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return nil, nil, err
}
