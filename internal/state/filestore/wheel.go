package filestore

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// wheel is an index of names by time: an empty file DAY/HH/MM/SS.mmm-NAME for each, in UTC.
// A directory is not opened before its time, so entries that are not due cost nothing.
type wheel struct {
	area *dir
	name string
}

type wheelEntry struct {
	at   time.Time
	name string
}

// wheelLevels are the time layouts of the three directory levels, and of the file.
var wheelLevels = [...]string{"2006-01-02", "15", "04", "05.000"}

const wheelDepth = len(wheelLevels) - 1

func (w wheel) locate(at time.Time, name string) (dirs []string, file string) {
	dirs = []string{w.name}
	for _, layout := range wheelLevels[:wheelDepth] {
		dirs = append(dirs, at.UTC().Format(layout))
	}
	return dirs, at.UTC().Format(wheelLevels[wheelDepth]) + "-" + name
}

func (w wheel) add(at time.Time, name string, durable bool) error {
	dirs, file := w.locate(at, name)
	return retryIfRemoved(func() error { return addEntry(w.area, dirs, file, durable) })
}

func addEntry(parent *dir, dirs []string, file string, durable bool) error {
	if len(dirs) == 0 {
		fd, err := parent.openOrCreate(file, unix.O_RDONLY)
		if err != nil {
			return err
		}
		_ = unix.Close(fd)
	} else {
		child, err := parent.sub(create, dirs[0])
		if err != nil {
			return err
		}
		defer child.close()
		if err := addEntry(child, dirs[1:], file, durable); err != nil {
			return err
		}
	}
	if durable {
		return parent.sync()
	}
	return nil
}

func (w wheel) remove(at time.Time, name string) {
	dirs, file := w.locate(at, name)
	if top, err := w.area.sub(existing, dirs[0]); err == nil {
		removeEntry(top, dirs[1:], file)
		top.close()
	}
}

func removeEntry(parent *dir, dirs []string, file string) {
	if len(dirs) == 0 {
		parent.remove(file)
	} else if child, err := parent.sub(existing, dirs[0]); err == nil {
		removeEntry(child, dirs[1:], file)
		child.close()
		parent.removeDir(dirs[0])
	}
}

// everything is the limit that lets due list it all.
const everything = -1

// lookAhead is how many entries a limited search may pass over, for each that it wants.
const lookAhead = 32

// due lists up to limit entries whose time has come, and the earliest time at which another may.
func (w wheel) due(now time.Time, limit int) (entries []wheelEntry, next time.Time, err error) {
	top, err := w.area.sub(existing, w.name)
	if err != nil {
		return nil, next, ignoreMissing(err)
	}
	defer top.close()
	search := wheelSearch{now: now, limit: limit}
	err = search.walk(top, 0, "", "")
	return search.found, search.next, err
}

type wheelSearch struct {
	now, next time.Time
	limit     int
	passed    int
	found     []wheelEntry
}

func (s *wheelSearch) done() bool {
	return s.limit != everything && (len(s.found) == s.limit || s.passed > s.limit*lookAhead)
}

func (s *wheelSearch) isDue(at time.Time) bool {
	if at.After(s.now) && (s.next.IsZero() || at.Before(s.next)) {
		s.next = at
	}
	return !at.After(s.now)
}

// walk searches one directory. The layout and the prefix spell the time that its parents stand for.
func (s *wheelSearch) walk(d *dir, level int, layout, prefix string) error {
	layout += " " + wheelLevels[level]
	if level == wheelDepth {
		return d.eachName(func(file string) bool {
			stamp, name, _ := strings.Cut(file, "-")
			if at, err := time.Parse(layout, prefix+" "+stamp); err == nil && s.isDue(at) {
				s.found = append(s.found, wheelEntry{at, name})
			} else {
				s.passed++
			}
			return !s.done()
		})
	}
	names, err := d.names()
	slices.Sort(names)
	for _, name := range names {
		start, parseErr := time.Parse(layout, prefix+" "+name)
		if parseErr != nil {
			continue
		}
		if err != nil || s.done() || !s.isDue(start) {
			break
		}
		var child *dir
		if child, err = d.sub(existing, name); err == nil {
			err = s.walk(child, level+1, layout, prefix+" "+name)
			child.close()
			// A crash can leave a directory with no entry.
			d.removeDir(name)
		}
		err = ignoreMissing(err)
	}
	return err
}
