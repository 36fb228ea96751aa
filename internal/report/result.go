package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/state"
)

type resultJSON struct {
	entryJSON
	RefusedBy *string `json:"refused_by"`
	RetryAt   *string `json:"retry_at"`
	Fence     *int64  `json:"fence"`
	Slots     []int   `json:"slots"`
	Error     *string `json:"error"`
}

// ResultFile is where --result goes: a stream, or else the path of a regular file.
type ResultFile struct {
	stream io.Writer
	path   string
	mode   fs.FileMode
}

// OpenResult fails if the result could not be written. It removes an earlier result,
// which would pass for this call's if guard were killed.
func OpenResult(path string) (*ResultFile, error) {
	number := cmp.Or(map[string]string{"/dev/stdout": "1", "/dev/stderr": "2"}[path], path)
	if fd, err := strconv.Atoi(strings.TrimPrefix(strings.TrimPrefix(number, "/dev/fd/"), "/proc/self/fd/")); err == nil && filepath.IsAbs(path) {
		return &ResultFile{stream: proc.Stream(fd)}, proc.KeepForWriting(fd)
	}
	r := &ResultFile{mode: 0o666}
	if earlier, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		info, err := earlier.Stat()
		if err != nil || !info.Mode().IsRegular() {
			return &ResultFile{stream: earlier}, err
		}
		_, r.mode = earlier.Close(), info.Mode().Perm()
		if err := checkReplaceable(path, info); err != nil {
			return nil, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// A link stays, and the file that it leads to is replaced. The open above has refused a loop.
	for target, err := os.Readlink(path); err == nil; target, err = os.Readlink(path) {
		if dir, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = dir + target
		}
		path = target
	}
	r.path = path
	draft, err := r.draft("\n")
	if err != nil {
		return nil, err
	}
	_, _ = draft.Close(), os.Remove(draft.Name())
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	return r, nil
}

// checkReplaceable protects a file that became the value of --result by a slip, such as the script in: --result $UNSET ./job.sh
func checkReplaceable(path string, info fs.FileInfo) error {
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if open, err := stream.Stat(); err == nil && os.SameFile(open, info) {
			return errors.New("the command's output goes there too; use --result /dev/stdout to add to it")
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var earlier resultJSON
	if info.Size() > 0 && (json.NewDecoder(io.LimitReader(file, 1<<20)).Decode(&earlier) != nil || earlier.Outcome == "") {
		return errors.New("it holds something other than an earlier result; remove it first")
	}
	return nil
}

// draft writes a new file beside the result's, and leaves none if that fails.
func (r *ResultFile) draft(text string) (*os.File, error) {
	dir, _ := filepath.Split(r.path)
	file, err := os.OpenFile(dir+".guard-result-"+state.NewRunID(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, r.mode)
	if err == nil {
		if _, err = file.WriteString(text); err != nil {
			_, _ = file.Close(), os.Remove(file.Name())
		}
	}
	return file, err
}

// Write writes the one object. A file appears whole or not at all.
func (r *ResultFile) Write(s guard.Summary) error {
	s.Row.Key, s.Row.Count, s.Row.StartedAt = s.Key, 1, cmp.Or(s.Row.StartedAt, time.Now())
	data, _ := json.Marshal(resultJSON{entryOf(s.Row), orNull(s.RefusedBy), jsonTime(s.RetryAt), orNull(s.Fence), s.Slots, orNull(s.Error)})
	line := harmlessJSON(data) + "\n"
	if r.stream != nil {
		_, err := io.WriteString(r.stream, line)
		return err
	}
	draft, err := r.draft(line)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := cmp.Or(draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), r.path)
}
