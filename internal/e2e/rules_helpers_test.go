package e2e

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// onKey spells "run --key k FLAGS -- COMMAND", for flags that have no spaces in their values.
func onKey(flags string, command ...string) []string {
	return slices.Concat([]string{"run", "--key", "k"}, strings.Fields(flags), []string{"--"}, command)
}

// ask runs true on key k.
func (s *sandbox) ask(flags string) result {
	s.t.Helper()
	return s.guard(onKey(flags, "true")...)
}

func (s *sandbox) stateGlob(pattern string) []string {
	s.t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.stateDir, pattern))
	must(s.t, err)
	return paths
}

// onlyRecord is the path of the one key's record.
func (s *sandbox) onlyRecord() string {
	s.t.Helper()
	paths := s.stateGlob("keys/*/*.json")
	if len(paths) != 1 {
		s.t.Fatalf("want one record, found %v", paths)
	}
	return paths[0]
}

func (s *sandbox) editRecord(edit func(string) string) {
	s.t.Helper()
	data, err := os.ReadFile(s.onlyRecord())
	must(s.t, err)
	must(s.t, os.WriteFile(s.onlyRecord(), []byte(edit(string(data))), 0o600))
}

var recordStamp = regexp.MustCompile(`"(\w+)":"(\d{4}-\d\d-\d\dT[^"]+|[\w+/=]+)"`)

// ageRecord moves every stamp of the one key back, which is how time passes without a wait.
func (s *sandbox) ageRecord(age time.Duration) {
	s.t.Helper()
	s.editRecord(func(record string) string {
		return recordStamp.ReplaceAllStringFunc(record, func(field string) string {
			match := recordStamp.FindStringSubmatch(field)
			name, value := match[1], match[2]
			if name == "starts" {
				// Only the newest start is absolute.
				log, err := base64.StdEncoding.DecodeString(value)
				must(s.t, err)
				newest, size := binary.Uvarint(log)
				value = base64.StdEncoding.EncodeToString(append(binary.AppendUvarint(nil, newest-uint64(age.Milliseconds())), log[size:]...))
			} else if stamp, err := time.Parse(time.RFC3339Nano, value); err == nil && name != "review_at" {
				value = stamp.Add(-age).Format(time.RFC3339Nano)
			}
			return fmt.Sprintf("%q:%q", name, value)
		})
	})
}

// fingerprint differs after any change to any file in the sandbox.
func (s *sandbox) fingerprint() string {
	s.t.Helper()
	var listing strings.Builder
	must(s.t, filepath.Walk(s.dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		fmt.Fprintln(&listing, path, info.Mode(), info.ModTime())
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			fmt.Fprintf(&listing, "%q\n", data)
		}
		return nil
	}))
	return listing.String()
}

// changesNothing checks that an action leaves every file in the sandbox as it was.
func (s *sandbox) changesNothing(action func()) {
	s.t.Helper()
	before := s.fingerprint()
	action()
	if after := s.fingerprint(); after != before {
		s.t.Fatalf("files changed from\n%s\nto\n%s", before, after)
	}
}

// inOneLine checks that stderr is a single line in guard's voice.
func (r result) inOneLine() result {
	r.t.Helper()
	if !strings.HasPrefix(r.stderr, "guard: ") || strings.IndexByte(r.stderr, '\n') != len(r.stderr)-1 {
		r.t.Fatalf("want one line on stderr from %s", r)
	}
	return r
}
