package filestore

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"guard/internal/state"
)

// sized is a record of that many bytes, all of which tell its version.
func sized(size, version int) []byte {
	head := fmt.Sprintf(`{"n":%d,"pad":"`, version)
	return []byte(head + strings.Repeat(fmt.Sprint(version%10), size-len(head)-2) + `"}`)
}

func (f *fixture) writeSized(name string, size, version int) {
	f.t.Helper()
	f.change(keyRef(name), state.Change{Data: sized(size, version), Keep: state.Forever})
}

// checkReadsDuring reads a key without pause while many versions are written, and wants each read whole.
func (f *fixture) checkReadsDuring(write func(version int), name string, size int) {
	done := make(chan struct{}, 1)
	go func() {
		defer func() { done <- struct{}{} }()
		for version := range 300 {
			write(version)
		}
	}()
	for len(done) == 0 && !f.t.Failed() {
		snapshot, err := f.Read(f.t.Context(), keyRef(name))
		var version int
		_, _ = fmt.Sscanf(string(snapshot.Data), `{"n":%d`, &version)
		if err != nil || string(snapshot.Data) != string(sized(size, version)) {
			f.t.Errorf("read %d bytes %.40q, and %v", len(snapshot.Data), snapshot.Data, err)
		}
	}
	<-done
}

func TestReadersNeverSeeAMixOfVersions(t *testing.T) {
	t.Parallel()
	const size = 500_000
	f := newFixture(t)
	f.writeSized("k", size, 0)
	f.checkReadsDuring(func(version int) { f.writeSized("k", size, version) }, "k", size)
}

func TestARecordOfAnyLengthSurvivesItsPadding(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for version, size := range []int{100, 1023, 1024, 1025, 100, 100, 9000, 9000, 4096, 5000, 100, 100} {
		f.writeSized("k", size, version)
		f.wantData(keyRef("k"), sized(size, version))
		if info, err := os.Stat(f.fileOf("k", recordSuffix)); err != nil || info.Size() > int64(size+maxPadding) {
			t.Errorf("a record of %d bytes has the file %v, %v", size, info, err)
		}
	}
}

func TestACopyThatWasSetAsideIsNotWrittenOver(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.writeSized("k", 100, 1)
	f.change(keyRef("k"), state.Change{Data: sized(100, 2), Keep: state.Forever, SetAside: true})
	f.writeSized("k", 100, 3)
	if copied, err := os.ReadFile(f.fileOf("k", damagedSuffix)); strings.TrimSpace(string(copied)) != string(sized(100, 1)) {
		t.Errorf("the copy holds %.100q, %v", copied, err)
	}
}

func TestADurableWriteLeavesNoEarlierVersion(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.writeSized("k", 100, 1)
	f.writeSized("k", 100, 2)
	f.change(keyRef("k"), state.Change{Data: sized(100, 3), Keep: state.Forever, Durable: true})
	if files := f.files("keys"); len(files) != 1 {
		t.Errorf("the files are %v", files)
	}
}
