package filestore

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"guard/internal/state"
)

func named(name string) state.Output { return state.Output{Ref: keyRef("k"), Name: name} }

func (f *fixture) print(output state.Output, offset int, data []byte) {
	f.t.Helper()
	must(f.t, f.AppendOutput(f.t.Context(), output, state.Chunk{Writer: "w", Offset: int64(offset), Data: data}))
}

// output reads all that is kept, and tells where it begins.
func (f *fixture) output(output state.Output) (all []byte, start int64) {
	f.t.Helper()
	for offset := int64(0); ; {
		data, at, err := f.ReadOutput(f.t.Context(), output, offset)
		must(f.t, err)
		if len(data) == 0 {
			return all, offset - int64(len(all))
		}
		all, offset = append(all, data...), at+int64(len(data))
	}
}

func TestAnOutputKeepsItsTailInAboutTwiceTheCapAndNeedsNoLock(t *testing.T) {
	t.Parallel()
	f, source := newFixture(t), rand.NewChaCha8([32]byte{})
	f.holdShard("k")
	var all []byte
	for range 30 {
		chunk := make([]byte, state.OutputCap>>(source.Uint64()%4)-source.Uint64()%3)
		_, _ = source.Read(chunk)
		f.print(named("a"), len(all), chunk)
		all = append(all, chunk...)
		kept, start := f.output(named("a"))
		if len(kept) < min(len(all), state.OutputCap) || len(kept) > 2*state.OutputCap+segmentSize || !bytes.Equal(kept, all[start:]) {
			t.Fatalf("of %d bytes, the %d from %d are too few, too many or not the ones written", len(all), len(kept), start)
		}
	}
}

func TestAnOpenedOutputIsAPlainFileWithNoCap(t *testing.T) {
	t.Parallel()
	f, text := newFixture(t), bytes.Repeat([]byte("line\n"), state.OutputCap)
	job := state.Output{Ref: state.Ref{Kind: state.Jobs, Name: "j"}}
	for output, path := range map[state.Output]string{
		job:        filepath.Join(f.areaPath(state.Jobs), shardPath(state.Jobs, hashOf(job.Ref)), hashOf(job.Ref)+".out"),
		named("a"): f.fileOf("k", ".outputs/a"),
	} {
		for _, half := range [][]byte{text[:len(text)/2], text[len(text)/2:]} {
			file, err := f.OpenOutput(output)
			must(t, err)
			defer file.Close()
			_, err = file.Write(half)
			must(t, err)
			if head, err := io.ReadAll(io.NewSectionReader(file, 0, 5)); string(head) != "line\n" {
				t.Errorf("the writer read back %q, %v", head, err)
			}
		}
		raw, _ := os.ReadFile(path)
		if kept, _ := f.output(output); !bytes.Equal(kept, text) || !bytes.Equal(raw, text) {
			t.Errorf("%s holds %d bytes and gives %d, want %d", path, len(raw), len(kept), len(text))
		}
	}
}

func TestAnOutputsNameCannotLeaveItsDirectory(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.change(keyRef("k"), keptFor(time.Hour))
	f.print(named("a"), 0, []byte("x"))
	for _, name := range []string{"../" + hashOf(keyRef("k")) + recordSuffix, "a/b", "a.1", ".", "A"} {
		if data, _, err := f.ReadOutput(t.Context(), named(name), 0); err == nil {
			t.Errorf("%q gave %q", name, data)
		}
		f.change(keyRef("k"), state.Change{DropOutputs: []string{name}})
	}
	if files := f.files("keys"); len(files) != 2 {
		t.Errorf("the files are %v", files)
	}
}

func TestOldFilesWithNoRecordAreClearedAway(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.time = time.Now()
	for _, name := range []string{"kept", "gone"} {
		change := keptFor(state.Forever)
		change.Events = []state.Event{{Log: state.RefusalLog, Tally: "busy", Data: []byte("{}")}}
		f.change(keyRef(name), change)
		f.print(state.Output{Ref: keyRef(name), Name: "a"}, 0, []byte("x"))
	}
	// The released build deletes a record without the files that it does not know.
	must(t, os.Remove(f.fileOf("gone", recordSuffix)))
	before := f.files("keys")
	if f.tidy(); !slices.Equal(f.files("keys"), before) {
		t.Errorf("young files went: %v became %v", before, f.files("keys"))
	}
	f.time = f.time.Add(2 * orphanAge)
	f.tidy()
	gone, _ := filepath.Glob(f.fileOf("gone", "*"))
	if kept, _ := filepath.Glob(f.fileOf("kept", "*")); len(gone) > 0 || len(kept) != 4 {
		t.Errorf("%v and %v are left", gone, kept)
	}
}
