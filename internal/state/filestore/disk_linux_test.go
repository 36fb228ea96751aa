package filestore

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

func mount(t *testing.T, arguments ...string) (point string) {
	point = t.TempDir()
	runOrSkip(t, append(append([]string{"mount"}, arguments...), point)...)
	t.Cleanup(func() { _ = unix.Unmount(point, unix.MNT_DETACH) })
	return point
}

func ext4Image(t *testing.T) (path string) {
	if testing.Short() {
		t.Skip("slow")
	}
	path = filepath.Join(t.TempDir(), "image")
	runOrSkip(t, "mkfs.ext4", "-q", "-b", "4096", "-m", "0", "-N", "512", path, "16M")
	return path
}

func fixtureOn(t *testing.T, disk string) *fixture {
	f := newFixture(t)
	f.path = filepath.Join(disk, "state")
	return f
}

// keepFilling starts a process that takes any space that comes free, and waits until there is none.
func keepFilling(t *testing.T, disk string) {
	writer := exec.Command("sh", "-c", `exec >>"$0" 2>/dev/null
		while :; do printf %4096s x || sleep 0.001; done`, filepath.Join(disk, "filler"))
	start(t, writer)
	awaitFull(t, disk)
}

func awaitFull(t *testing.T, disk string) {
	until(t, "the disk is full", func() bool {
		// ext4 sets space aside for data that it has yet to place, and gives back what it did not need.
		fd, err := unix.Open(disk, dirFlags, 0)
		must(t, err)
		must(t, errors.Join(unix.Syncfs(fd), unix.Close(fd)))
		var stat unix.Statfs_t
		return unix.Statfs(disk, &stat) == nil && stat.Bavail == 0
	})
}

func btrfsImage(t *testing.T) (path string) {
	if testing.Short() {
		t.Skip("slow")
	}
	path = filepath.Join(t.TempDir(), "image")
	runOrSkip(t, "truncate", "--size", "128M", path)
	runOrSkip(t, "mkfs.btrfs", "--quiet", path)
	return path
}

func TestAScanOnBtrfsMissesNoRecordThatIsBeingReplaced(t *testing.T) {
	image := btrfsImage(t)
	if ranInChild(t, "unshare", "--mount") {
		return
	}
	f := fixtureOn(t, mount(t, "-o", "loop", image))
	f.change(keyRef("busy"), keptFor(state.Forever))
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for ctx.Err() == nil {
			if _, err := f.try(keyRef("busy"), keptFor(state.Forever)); err != nil {
				t.Error(err)
			}
		}
	})
	for scan := range 3000 {
		met := 0
		must(t, f.Each(ctx, state.Keys, func(snapshot state.Snapshot) error {
			met++
			return snapshot.Err
		}))
		if met != 1 {
			t.Fatalf("scan %d met the record %d times", scan, met)
		}
	}
}

func TestUrgentChangesWorkOnAFullTmpfs(t *testing.T) {
	if !ranInChild(t, "unshare", "--mount") {
		checkFullDisk(t, mount(t, "-t", "tmpfs", "-o", "size=2m", "tmpfs"))
	}
}

func TestUrgentChangesWorkOnAFullExt4(t *testing.T) {
	image := ext4Image(t)
	if !ranInChild(t, "unshare", "--mount") {
		checkFullDisk(t, mount(t, "-o", "loop", image))
	}
}

func checkFullDisk(t *testing.T, disk string) {
	f, sizes := fixtureOn(t, disk), map[state.Ref]int{}
	for _, kind := range []state.Kind{state.Keys, state.Jobs} {
		// The two middle sizes are about to outgrow their blocks.
		for _, size := range []int{100, 4040, 8130, 20_000, 64 << 10} {
			ref := state.Ref{Kind: kind, Name: fmt.Sprint(size)}
			f.change(ref, state.Change{Data: sized(size, 0), Keep: state.Forever, Durable: true})
			sizes[ref] = size
		}
	}
	keepFilling(t, disk)
	// ext4 may still hand back a few blocks, which the filler has yet to take.
	var refusal error
	stored := 0
	until(t, "a change that is not urgent is refused", func() bool {
		awaitFull(t, disk)
		if _, refusal = f.try(keyRef("100"), state.Change{Data: sized(100, stored+1), Keep: state.Forever, Durable: true}); refusal == nil {
			stored++
		}
		return refusal != nil
	})
	if !errors.Is(refusal, unix.ENOSPC) || !errors.Is(refusal, state.ErrUnavailable) {
		t.Errorf("a change that is not urgent got %v", refusal)
	}
	f.wantData(keyRef("100"), sized(100, stored))

	for round, growth := range []int{0, 100, -50, 100} {
		for ref, size := range sizes {
			// Each shorter Keep asks for a new entry in the expiry index.
			change := state.Change{Data: sized(size+growth, round), Keep: time.Duration(9-round) * time.Hour, Urgent: true, Durable: round%2 == 0}
			change.Events = []state.Event{{Log: state.RunLog, Tally: "ended", Data: []byte("{}")}}
			f.change(ref, change)
			f.wantData(ref, change.Data)
		}
	}
	for _, path := range f.files("") {
		data, err := os.ReadFile(filepath.Join(f.path, path))
		must(t, err)
		if strings.HasSuffix(path, reserveFile) && strings.TrimSpace(string(data)) != "" {
			t.Errorf("%s keeps a copy of a record", path)
		}
	}
	for _, kind := range []state.Kind{state.Keys, state.Jobs} {
		awaitFull(t, disk)
		deleted, err := f.UpdateAll(t.Context(), kind, func(state.Snapshot) (state.Change, error) { return state.Change{Delete: true}, nil })
		if err != nil || deleted != len(sizes)/2 {
			t.Errorf("deleted %d %s, with %v", deleted, kind, err)
		}
	}
}

func TestUrgentChangesWorkWithNoInodes(t *testing.T) {
	if ranInChild(t, "unshare", "--mount") {
		return
	}
	disk := mount(t, "-t", "tmpfs", "-o", "size=2m,nr_inodes=64", "tmpfs")
	f := fixtureOn(t, disk)
	f.change(keyRef("k"), keptFor(time.Hour))
	for n := 0; os.WriteFile(filepath.Join(disk, fmt.Sprint(n)), nil, 0o600) == nil; {
		n++
	}
	f.change(keyRef("k"), state.Change{Data: sized(50, 2), Keep: time.Minute, Urgent: true})
	f.wantData(keyRef("k"), sized(50, 2))
	f.time = epoch.Add(time.Hour)
	if swept := f.sweep(); swept != 1 {
		t.Errorf("the record lost its old entry in the expiry index: %d swept", swept)
	}
}

func TestReadersNeverSeeTheReserveAtWork(t *testing.T) {
	if ranInChild(t, "unshare", "--mount") {
		return
	}
	disk := mount(t, "-t", "tmpfs", "-o", "size=1m", "tmpfs")
	f, sizes := fixtureOn(t, disk), map[string]int{"a": 300, "b": 9000}
	write := func(version int) {
		for name, size := range sizes {
			f.change(keyRef(name), state.Change{Data: sized(size, version), Keep: state.Forever, Urgent: true, Durable: true})
		}
	}
	write(0)
	if err := os.WriteFile(filepath.Join(disk, "filler"), make([]byte, 1<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	f.checkReadsDuring(write, "a", sizes["a"])
}

// afterPowerCut mounts a copy of a mounted image, which is what a power cut would leave.
func afterPowerCut(t *testing.T, image string) *fixture {
	data, err := os.ReadFile(image)
	must(t, err)
	must(t, os.WriteFile(image+"-cut", data, 0o600))
	return fixtureOn(t, mount(t, "-o", "loop", image+"-cut"))
}

func TestAPowerCutUndoesNoDurableDeletion(t *testing.T) {
	image := ext4Image(t)
	if ranInChild(t, "unshare", "--mount") {
		return
	}
	f := fixtureOn(t, mount(t, "-o", "loop", image))
	f.change(keyRef("k"), state.Change{Data: sized(100, 0), Keep: state.Forever, Durable: true})
	f.change(keyRef("k"), state.Change{Delete: true, Durable: true})
	if snapshot, err := afterPowerCut(t, image).Read(t.Context(), keyRef("k")); err != nil || snapshot.Data != nil {
		t.Errorf("the record is back: %.20q, %v", snapshot.Data, err)
	}
}

// The journal is committed first, as it is every five seconds, but data that nobody has sent to the disk stays in memory.
func TestAPowerCutLeavesAnEarlierVersionOfEveryRecord(t *testing.T) {
	image := ext4Image(t)
	if ranInChild(t, "unshare", "--mount") {
		return
	}
	disk := mount(t, "-o", "loop", image)
	f := fixtureOn(t, disk)
	// versions lists what each key may hold after the cut: its last durable version, or a later one.
	versions, random := map[string][]string{}, rand.New(rand.NewPCG(1, 2))
	for version := range 300 {
		// The first keys get few writes, and the last many.
		name := fmt.Sprint(max(random.IntN(60), random.IntN(60)))
		change := state.Change{Data: sized(100+random.IntN(200)+5000*(random.IntN(8)/7), version), Keep: state.Forever, Durable: random.IntN(8) == 0}
		f.change(keyRef(name), change)
		if change.Durable {
			versions[name] = nil
		}
		versions[name] = append(versions[name], string(change.Data))
		fd, err := unix.Open(f.fileOf(name, recordSuffix), unix.O_RDONLY, 0)
		must(t, err)
		// This waits for writes that are under way, and starts none.
		must(t, errors.Join(unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE), unix.Close(fd)))
	}
	commit, err := os.Create(filepath.Join(disk, "commit"))
	must(t, err)
	must(t, errors.Join(commit.Sync(), commit.Close()))
	after := afterPowerCut(t, image)
	for name, allowed := range versions {
		if snapshot, err := after.Read(t.Context(), keyRef(name)); err != nil || !slices.Contains(allowed, string(snapshot.Data)) {
			t.Errorf("key %s holds %d bytes %.20q, %v; want one of %.12q", name, len(snapshot.Data), snapshot.Data, err, allowed)
		}
	}
}

func TestASharedDirectoryWorksWithoutRenameFlags(t *testing.T) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		t.Skip("here every rename is renameat2")
	}
	if ranInChild(t, "strace", "-f", "-o", "/dev/null", "-e", "trace=renameat2", "-e", "inject=renameat2:error=EINVAL") {
		return
	}
	f := newFixture(t)
	must(t, errors.Join(mkdirAll(f.path), os.Chmod(f.path, 0o770)))
	if err := renameExclusive(unix.AT_FDCWD, f.path+"/missing", f.path+"/other"); !errors.Is(err, unix.EINVAL) {
		t.Fatalf("renameat2 gave %v", err)
	}
	for range 2 {
		f.change(keyRef("k"), busyChange())
	}
	info, err := os.Stat(filepath.Dir(f.fileOf("k", "")))
	must(t, err)
	if drafts, _ := filepath.Glob(f.path + "/.new-*"); info.Mode().Perm() != 0o770 || len(drafts) > 0 {
		t.Errorf("the shard is %s, and %v are left", info.Mode(), drafts)
	}
}
