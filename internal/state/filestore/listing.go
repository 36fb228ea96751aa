package filestore

import (
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// stampLag is how far a file's time may lag behind the clock, which the kernel reads only once in a tick.
	stampLag = 20 * time.Millisecond
	// maxListings bounds the work on a directory that never rests. A name would have to be replaced during each to be missed.
	maxListings = 16
)

// eachName lists the directory in bounded memory, until visit returns false.
func (d *dir) eachName(visit func(name string) bool) error {
	fd, err := unix.Openat(d.fd, ".", dirFlags, 0)
	if err != nil {
		return ignoreMissing(d.fault("list", "", err))
	}
	// On macOS only package os pages through a directory that is losing entries without skipping others.
	listing := os.NewFile(uintptr(fd), d.path)
	defer listing.Close()
	for {
		names, err := listing.Readdirnames(128)
		for _, name := range names {
			if !visit(name) {
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return ignoreMissing(d.fault("list", "", errors.Unwrap(err)))
		}
	}
}

func (d *dir) names() ([]string, error) {
	var names []string
	err := d.eachName(func(name string) bool {
		names = append(names, name)
		return true
	})
	return names, err
}

// settledNames is names for a directory whose files are being replaced. btrfs leaves out a name
// that is replaced while it is listed, so a directory that may have changed meanwhile is listed again.
func (d *dir) settledNames() (all []string, err error) {
	for range maxListings {
		began := time.Now()
		names, err := d.names()
		if err != nil {
			return nil, err
		}
		all = append(all, names...)
		slices.Sort(all)
		all = slices.Compact(all)
		var stat unix.Stat_t
		if unix.Fstat(d.fd, &stat) != nil || began.Sub(time.Unix(stat.Mtim.Unix())) > stampLag {
			break
		}
	}
	return all, nil
}
