package filestore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
)

// busyChange touches every kind of file that a key has.
func busyChange() state.Change {
	change := keptFor(time.Hour)
	change.Enter = &state.Occupant{ID: state.NewRunID(), Guard: pid.Self()}
	change.Events = []state.Event{event("", 1)}
	return change
}

func TestSymlinkedDirectoriesAreRefused(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"keys", "keys/" + shardOf(hashOf(keyRef("k"))), "runs", "review-keys", "review-keys/2031-01-02"} {
		f, elsewhere := newFixture(t), t.TempDir()
		link := filepath.Join(f.path, name)
		must(t, os.MkdirAll(filepath.Dir(link), 0o700))
		must(t, os.Symlink(elsewhere, link))
		_, err := f.try(keyRef("k"), busyChange())
		if !errors.Is(err, errSymlink) || errors.Is(err, state.ErrUnavailable) || !strings.Contains(err.Error(), link) {
			t.Errorf("%s: got %v", name, err)
		}
		if written, _ := os.ReadDir(elsewhere); len(written) > 0 {
			t.Errorf("%s: wrote %v through the link", name, written)
		}
	}
}

func TestSymlinkedFilesAreNeverWrittenThrough(t *testing.T) {
	t.Parallel()
	for suffix, want := range map[string]error{
		recordSuffix: errSymlink, draftSuffix: nil, logSuffix(state.RunLog): nil,
	} {
		f, target := newFixture(t), filepath.Join(t.TempDir(), "target")
		must(t, os.WriteFile(target, []byte("precious"), 0o600))
		must(t, os.MkdirAll(filepath.Dir(f.fileOf("k", "")), 0o700))
		must(t, os.Symlink(target, f.fileOf("k", suffix)))
		_, err := f.try(keyRef("k"), busyChange())
		if data, _ := os.ReadFile(target); !errors.Is(err, want) || string(data) != "precious" {
			t.Errorf("%s: got %v, and the target holds %q", suffix, err, data)
		}
	}
}

func TestTheStateDirectoryItselfMayBeASymlink(t *testing.T) {
	t.Parallel()
	f, target := newFixture(t), t.TempDir()
	must(t, os.Symlink(target, f.path))
	f.change(keyRef("k"), busyChange())
	if _, err := os.Stat(filepath.Join(target, "keys")); err != nil {
		t.Error(err)
	}
}

func TestAFIFOInARecordsPlaceDoesNotBlock(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	must(t, os.MkdirAll(filepath.Dir(f.fileOf("k", "")), 0o700))
	must(t, syscall.Mkfifo(f.fileOf("k", recordSuffix), 0o600))
	if snapshot, err := f.Read(f.t.Context(), keyRef("k")); err != nil || snapshot.Data == nil || len(snapshot.Data) > 0 {
		t.Errorf("read %q, %v; want an empty record", snapshot.Data, err)
	}
}

// Not parallel: the umask belongs to the whole process.
func TestModesDoNotDependOnTheUmask(t *testing.T) {
	for _, umask := range []int{0, 0o022, 0o077, 0o177, 0o277, 0o777} {
		for _, rootMode := range []fs.FileMode{0o700, 0o770} {
			f := newFixture(t)
			if rootMode != 0o700 {
				must(t, os.Mkdir(f.path, 0o700))
				must(t, os.Chmod(f.path, rootMode))
			}
			func() {
				defer syscall.Umask(syscall.Umask(umask))
				_, err := f.change(keyRef("k"), busyChange()).Wakeups(t.Context())
				must(t, err)
				f.enqueue("job", epoch)
			}()
			must(t, filepath.Walk(f.path, func(path string, info fs.FileInfo, err error) error {
				if err != nil {
					return err
				}
				want := rootMode
				if strings.HasPrefix(path, f.path+"/queue/") {
					want = 0o700
				}
				if !info.IsDir() {
					want &^= 0o111
				}
				if info.Mode().Perm() != want {
					t.Errorf("umask %04o: %s is %s, want %s", umask, path, info.Mode(), want)
				}
				return nil
			}))
		}
	}
}

func TestAQueueThatOthersCanWriteIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.enqueue("job", epoch)
	must(t, os.Chmod(filepath.Dir(f.dueIndexPath()), 0o770))
	if entries, _, err := f.Due(t.Context()); err == nil || len(entries) > 0 {
		t.Errorf("got %v, %v", entries, err)
	}
}
