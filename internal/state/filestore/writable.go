package filestore

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// CheckUpdate implements state.Records.
func (s *Store) CheckUpdate(_ context.Context, refs []state.Ref, _ bool) (err error) {
	for _, ref := range refs {
		area := s.areaPath(ref.Kind)
		shard, runs := filepath.Join(area, shardPath(ref.Kind, hashOf(ref))), filepath.Join(area, runsDir(ref.Kind))
		err = cmp.Or(err, s.checkWritable(shard), s.checkWritable(runs))
	}
	return err
}

// checkWritable tests a directory or, if it is missing, the nearest one above it.
func (s *Store) checkWritable(path string) error {
	err := unix.Faccessat(unix.AT_FDCWD, path, unix.W_OK|unix.X_OK, unix.AT_EACCESS)
	if errors.Is(err, unix.ENOENT) && path != filepath.Dir(path) {
		return s.checkWritable(filepath.Dir(path))
	}
	if err != nil && unix.Access(s.path+"/", unix.R_OK) != nil {
		return rootFault(s.path, err)
	}
	return (&dir{path: path}).fault("write to", "", err)
}
