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

	"guard/internal/state"
)

const firstUser, secondUser, sharedGroup = 60001, 60002, 60000

// sharedFixture is a directory of a group, which the process joins.
func sharedFixture(t *testing.T) *fixture {
	if err := errors.Join(syscall.Setgroups([]int{sharedGroup}), syscall.Seteuid(firstUser), syscall.Seteuid(0)); err != nil {
		t.Skipf("cannot act as other users: %v", err)
	}
	f := newFixture(t)
	parent := filepath.Dir(f.path)
	must(t, errors.Join(mkdirAll(f.path), os.Chown(f.path, 0, sharedGroup), os.Chmod(f.path, 0o770),
		os.Chmod(parent, 0o755), os.Chmod(filepath.Dir(parent), 0o755)))
	t.Cleanup(func() { f.become(0) })
	return f
}

func (f *fixture) become(user int) { must(f.t, errors.Join(syscall.Seteuid(0), syscall.Seteuid(user))) }

func TestNamedOutputsArePrivateButGoWithASharedRecord(t *testing.T) {
	if ranInChild(t) {
		return
	}
	f := sharedFixture(t)
	f.become(firstUser)
	f.change(keyRef("k"), keptFor(time.Hour))
	f.print(named("a"), 0, []byte("secret"))
	f.print(named("b"), 0, []byte("secret"))
	path := f.fileOf("k", outputsSuffix+"/a")
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("the output is %v, %v", info, err)
	}
	for _, mode := range []fs.FileMode{0o600, 0o666} {
		f.become(0)
		must(t, os.Chmod(path, mode))
		for user, allowed := range map[int]bool{firstUser: true, 0: true, secondUser: false} {
			f.become(user)
			data, _, err := f.ReadOutput(t.Context(), named("a"), 0)
			if allowed != (string(data) == "secret") || !allowed && (!errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), "private")) {
				t.Errorf("mode %s: user %d read %q, %v", mode, user, data, err)
			}
			file, err := f.OpenOutput(named("a"))
			if _ = file.Close(); errors.Is(err, fs.ErrPermission) != (user != firstUser) {
				t.Errorf("mode %s: user %d opened it for writing with %v", mode, user, err)
			}
		}
	}
	f.become(secondUser)
	f.change(keyRef("k"), state.Change{DropOutputs: []string{"a"}})
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the dropped output gives %v", err)
	}
	f.change(keyRef("k"), state.Change{Delete: true})
	if left, _ := filepath.Glob(f.fileOf("k", "*")); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestUsersSharePausesAndTallies(t *testing.T) {
	if ranInChild(t) {
		return
	}
	f, pause := sharedFixture(t), state.Ref{Kind: state.Pauses, Name: "all"}
	for _, user := range []int{firstUser, secondUser} {
		f.become(user)
		change := busyChange()
		change.Events[0].Tally = "busy"
		f.change(pause, change)
	}
	snapshot, err := f.Read(t.Context(), pause)
	if err != nil || len(snapshot.Holders()) != 2 || snapshot.Tallies()["busy"] != 2 {
		t.Errorf("got %v, holders %v and tallies %v", err, snapshot.Holders(), snapshot.Tallies())
	}
}

func TestCheckWritableAgreesWithUpdate(t *testing.T) {
	if ranInChild(t) {
		return
	}
	for _, ref := range []state.Ref{keyRef("k"), {Kind: state.Jobs, Name: "j"}} {
		// Each case is a directory that root has made, with all above it, and that only root may write.
		for _, closed := range []string{"..", ".", "keys", shardPath(state.Keys, hashOf(keyRef("k"))), "runs", "queue", "unrelated"} {
			f := sharedFixture(t)
			f.path += "/home/state"
			path := filepath.Join(f.path, closed)
			must(t, mkdirAll(path))
			must(t, filepath.WalkDir(filepath.Dir(f.path), func(each string, _ fs.DirEntry, err error) error {
				return errors.Join(err, os.Chmod(each, 0o777))
			}))
			must(t, os.Chmod(path, 0o755))
			f.become(firstUser)
			predicted := f.CheckUpdate(t.Context(), []state.Ref{ref}, false)
			made := f.files("")
			_, actual := f.try(ref, busyChange())
			f.become(0)
			for _, kind := range []error{nil, fs.ErrPermission, state.ErrUnavailable} {
				if errors.Is(predicted, kind) != errors.Is(actual, kind) || len(made) > 0 {
					t.Errorf("%s with %s closed: predicted %v, got %v; made %v", ref.Kind, closed, predicted, actual, made)
				}
			}
		}
	}
}
