package filestore

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// CheckWritable implements state.Files.
func (s *Store) CheckWritable(ref state.Ref) error {
	area, err := s.area(ref.Kind, existing)
	if errors.Is(err, fs.ErrNotExist) {
		return s.checkAreaCanBeMade()
	} else if err != nil {
		return err
	}
	defer area.close()
	return cmp.Or(area.checkWritable(string(ref.Kind), shardOf(hashOf(ref))), area.checkWritable(runsDir(ref.Kind)))
}

func (s *Store) checkAreaCanBeMade() error {
	if root, err := openRoot(s.path, existing); err == nil {
		defer root.close()
		return root.checkWritable("queue")
	}
	for path := s.path; ; path = filepath.Dir(path) {
		err := mayWrite(path)
		if !errors.Is(err, unix.ENOENT) || path == filepath.Dir(path) {
			return rootFault(s.path, err)
		}
	}
}

// checkWritable tests the deepest directory that exists on the way down.
func (d *dir) checkWritable(names ...string) error {
	if len(names) > 0 {
		child, err := d.sub(existing, names[0])
		if err == nil {
			defer child.close()
			return child.checkWritable(names[1:]...)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return d.fault("write to", "", mayWrite(d.path))
}

func mayWrite(path string) error {
	return unix.Faccessat(unix.AT_FDCWD, path, unix.W_OK|unix.X_OK, unix.AT_EACCESS)
}
