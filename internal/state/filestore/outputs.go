package filestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// A job's log is the one file HASH.out. A named output is a series of segments in the directory
// HASH.outputs: first NAME, then NAME.OFFSET. It is capped by deleting old segments, so bytes are
// never moved, and neither its one writer nor its readers need a lock. The segments are private,
// but their directory is as shared as the record, so whoever deletes the record can delete them.
const (
	jobLogSuffix  = ".out"
	outputsSuffix = ".outputs"
	// segmentSize is the length from which a segment takes no further chunk.
	segmentSize = state.OutputCap / 4
	readSize    = 64 << 10
)

// segments is an output's files.
type segments struct {
	*dir
	name   string
	capped bool
	// starts are the offsets at which the files begin, in ascending order.
	starts []int64
}

// writerKey names one writer of one output.
type writerKey struct{ hash, name, writer string }

func (s *Store) openSegments(output state.Output, mode openMode) (*segments, error) {
	// A name may come from a record that another user wrote.
	if strings.Trim(output.Name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return nil, fmt.Errorf("%.40q cannot be the name of an output", output.Name)
	}
	hash := hashOf(output.Ref)
	if output.Name == "" {
		shard, err := s.openShard(output.Kind, hash, mode)
		return &segments{dir: shard, name: hash + jobLogSuffix, starts: []int64{0}}, err
	}
	outputs, err := s.open(output.Kind, mode, string(output.Kind), shardOf(hash), hash+outputsSuffix)
	if err != nil {
		return nil, err
	}
	files, err := listSegments(outputs, output.Name)
	if err != nil {
		outputs.close()
	}
	return files, err
}

func listSegments(outputs *dir, name string) (*segments, error) {
	g := &segments{dir: outputs, name: name, capped: true}
	err := outputs.eachName(func(file string) bool {
		_, offset, _ := strings.Cut(file, ".")
		if start, _ := strconv.ParseInt(offset, 10, 64); file == g.fileAt(start) {
			g.starts = append(g.starts, start)
		}
		return true
	})
	slices.Sort(g.starts)
	return g, err
}

func (g *segments) fileAt(start int64) string {
	if start == 0 {
		return g.name
	}
	return g.name + "." + strconv.FormatInt(start, 10)
}

// openOwn opens a segment that belongs to this user. Root may also read another user's.
func (g *segments) openOwn(start int64, flags int) (*os.File, error) {
	name, private := g.fileAt(start), &dir{fd: g.fd, path: g.path, access: privateAccess}
	open := private.openOrCreate
	if flags == unix.O_RDONLY {
		open = private.openFile
	}
	fd, err := open(name, flags)
	if err == nil {
		err = g.fault("open", name, errors.Join(checkOwner(fd, flags), unix.SetNonblock(fd, false)))
		if err == nil {
			return os.NewFile(uintptr(fd), g.pathOf(name)), nil
		}
		_ = unix.Close(fd)
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("a log is private to its user: %w", err)
	}
	return nil, err
}

// checkOwner keeps a user from trusting, or writing to, a file that another has put in a log's place.
func checkOwner(fd, flags int) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if user := os.Geteuid(); int(stat.Uid) == user || user == 0 && flags == unix.O_RDONLY {
		return nil
	}
	return fs.ErrPermission
}

// OpenOutput implements state.Outputs.
func (s *Store) OpenOutput(output state.Output) (*os.File, error) {
	files, err := s.openSegments(output, create)
	if err != nil {
		return nil, err
	}
	defer files.close()
	return files.openOwn(0, unix.O_RDWR|unix.O_APPEND)
}

// AppendOutput implements state.Outputs. If the record is deleted meanwhile, UpdateAll clears what is left.
func (s *Store) AppendOutput(_ context.Context, output state.Output, chunk state.Chunk) error {
	key := writerKey{hashOf(output.Ref), output.Name, chunk.Writer}
	s.mutex.Lock()
	received := s.received[key]
	s.mutex.Unlock()
	if chunk.Offset+int64(len(chunk.Data)) <= received || s.lacksRecord(output.Kind, key.hash) {
		return nil
	}
	files, err := s.openSegments(output, create)
	if err != nil {
		return ignoreMissing(err)
	}
	defer files.close()
	skipped, data := max(0, chunk.Offset-received), chunk.Data[max(0, received-chunk.Offset):]
	file, err := files.openLast(skipped, int64(len(data)))
	if err != nil {
		return ignoreMissing(err)
	}
	defer file.Close()
	n, err := file.Write(data)
	s.mutex.Lock()
	s.received[key] = received + skipped + int64(n)
	s.mutex.Unlock()
	return files.fault("append to", files.name, errors.Unwrap(err))
}

// openLast opens the segment for length more bytes, which follow a gap of skipped bytes.
// It deletes the segments that the gap or the cap makes useless.
func (g *segments) openLast(skipped, length int64) (*os.File, error) {
	const flags = unix.O_WRONLY | unix.O_APPEND
	if !g.capped {
		return g.openOwn(0, flags)
	}
	var last, size int64
	if len(g.starts) > 0 {
		last = g.starts[len(g.starts)-1]
		stat, err := g.stat(g.fileAt(last))
		if err != nil {
			return nil, err
		}
		size = stat.Size
	}
	position := last + size + skipped
	if skipped > 0 || size >= segmentSize {
		last, g.starts = position, append(g.starts, position)
	}
	file, err := g.openOwn(last, flags)
	for i := 1; err == nil && i < len(g.starts); i++ {
		if skipped > 0 || g.starts[i] <= position+length-state.OutputCap {
			g.remove(g.fileAt(g.starts[i-1]))
		}
	}
	return file, err
}

// ReadOutput implements state.Outputs.
func (s *Store) ReadOutput(_ context.Context, output state.Output, offset int64) (data []byte, start int64, err error) {
	files, err := s.openSegments(output, existing)
	if err != nil {
		return nil, offset, ignoreMissing(err)
	}
	defer files.close()
	for _, first := range files.starts {
		start = max(offset, first)
		// A segment is missing if the writer has deleted it since the listing.
		data, err = files.readSegment(first, start)
		if ignoreMissing(err) != nil || len(data) > 0 {
			return data, start, err
		}
	}
	return nil, offset, nil
}

func (g *segments) readSegment(first, offset int64) ([]byte, error) {
	file, err := g.openOwn(first, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readAt(int(file.Fd()), offset-first, readSize)
	return data, g.fault("read", g.fileAt(first), err)
}

func (r *record) dropOutput(name string) {
	outputs, err := r.shard.sub(existing, r.hash+outputsSuffix)
	if err != nil {
		return
	}
	defer outputs.close()
	files, _ := listSegments(outputs, name)
	for _, start := range files.starts {
		outputs.remove(files.fileAt(start))
	}
}

// OpenWorkerLog opens the file to which a background worker writes.
func (s *Store) OpenWorkerLog() (*os.File, error) {
	area, err := s.area(state.Workers, create)
	if err != nil {
		return nil, err
	}
	defer area.close()
	log := segments{dir: area, name: "worker.log"}
	return log.openOwn(0, unix.O_WRONLY|unix.O_APPEND)
}
