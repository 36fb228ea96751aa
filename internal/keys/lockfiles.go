package keys

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/rules"
)

// lockPollInterval is how often poll tries the locks.
const lockPollInterval = 50 * time.Millisecond

// lockFiles are a call's --lock-file flags. It holds all of them or none, so no order of them can deadlock.
type lockFiles []*lockFile

func newLockFiles(paths []string) lockFiles {
	var files lockFiles
	for _, path := range paths {
		files = append(files, &lockFile{path: path})
	}
	return files
}

// try takes the locks, or returns the path of one that someone else holds.
func (files lockFiles) try() (held string, err error) {
	return files.each(func(f *lockFile) (bool, error) {
		// Two names for one file would otherwise wait for each other.
		if slices.ContainsFunc(files, func(other *lockFile) bool { return other != f && other.holds(f.path) }) {
			return true, nil
		}
		return f.try()
	})
}

// probe answers as try would, but makes no file and keeps no lock.
func (files lockFiles) probe() (held string, err error) {
	return files.each(func(f *lockFile) (bool, error) {
		if errors.Is(unix.Access(f.path, unix.F_OK), unix.ENOENT) && unix.Access(filepath.Dir(f.path), unix.W_OK) == nil {
			return true, nil
		}
		defer f.release()
		return f.try()
	})
}

// look answers without touching the locks, since trying one could refuse someone else's flock -n.
func (files lockFiles) look() (held string, err error) {
	return files.each(func(f *lockFile) (bool, error) { return !isFlocked(f.path), nil })
}

// except leaves out the files that some runs hold.
func (files lockFiles) except(holders []rules.Holder) lockFiles {
	return slices.DeleteFunc(slices.Clone(files), func(f *lockFile) bool {
		return slices.ContainsFunc(holders, func(holder rules.Holder) bool { return slices.Contains(holder.LockInodes, f.inode()) })
	})
}

func (files lockFiles) inodes() (inodes []uint64) {
	for _, f := range files {
		inodes = append(inodes, f.inode())
	}
	return inodes
}

func (files lockFiles) each(isFree func(*lockFile) (bool, error)) (held string, err error) {
	for _, f := range files {
		if free, err := isFree(f); err != nil {
			return "", err
		} else if !free {
			return f.path, nil
		}
	}
	return "", nil
}

// await blocks in the kernel until it holds one of the locks, or ctx ends. It so takes its turn among the callers of flock(1).
func (files lockFiles) await(ctx context.Context, path string) {
	files[slices.IndexFunc(files, func(f *lockFile) bool { return f.path == path })].await(ctx)
}

// poll is await for a process that waits for many locks: a blocked flock cannot be cancelled, and keeps its thread.
func (files lockFiles) poll(ctx context.Context) {
	for Sleep(ctx, lockPollInterval) {
		if held, _ := files.try(); held == "" {
			return
		}
		files.release()
	}
}

func (files lockFiles) descriptors() (held []*os.File) {
	for _, f := range files {
		if f.held != nil {
			held = append(held, f.held)
		}
	}
	return held
}

func (files lockFiles) release() {
	for _, f := range files {
		f.release()
	}
}
