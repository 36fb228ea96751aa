package timespec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // A static binary must work where tzdata is not installed.
)

const (
	systemZoneFile  = "/etc/localtime"
	maxZoneFileSize = 1 << 20 // Real zone files hold a few kilobytes.
)

// ZoneName names this process's time zone in a form that can be stored and
// given to LoadZone in another process: "" for the system's zone, else TZ's
// value. An empty TZ means UTC, as it does to the C library.
//
// That other process may not have this one's TZDIR, so a zone that only TZDIR
// has, or that has other rules there, is named by its path.
func ZoneName() string {
	name, set := os.LookupEnv("TZ")
	if set && name == "" {
		return "UTC"
	}
	if path, found := findInTZDIR(strings.TrimPrefix(name, ":")); found && !zonesAgree(name, path) {
		return path
	}
	return name
}

// LocalZone is the zone in which to print times: that of ZoneName, or UTC if it
// cannot be loaded. time.Local knows neither POSIX rules nor TZDIR.
func LocalZone() *time.Location { return zoneOrUTC(ZoneName()) }

func findInTZDIR(name string) (path string, found bool) {
	directory := os.Getenv("TZDIR")
	if directory == "" || !filepath.IsLocal(name) {
		return "", false
	}
	path, err := filepath.Abs(filepath.Join(directory, name))
	if err == nil {
		_, err = os.Stat(path)
	}
	return path, err == nil
}

// zonesAgree reports whether two zones load, and show the same time for as far ahead as guard looks.
func zonesAgree(oneName, otherName string) bool {
	one, oneErr := cachedZone(oneName)
	other, otherErr := cachedZone(otherName)
	if oneErr != nil || otherErr != nil {
		return false
	}
	t := time.Now().Round(0)
	for end := t.Add(MaxDuration); t.Before(end); {
		change := advanceWithinOffset(t.In(one), end.Sub(t))
		if offsetAt(t.In(one)) != offsetAt(t.In(other)) || !change.Equal(advanceWithinOffset(t.In(other), end.Sub(t))) {
			return false
		}
		t = change
	}
	return true
}

// LoadZone loads the zone that a value of TZ names: an IANA name, an absolute
// path or a POSIX rule, each with an optional leading colon. "" is the system's
// zone, whatever this process's TZ says. Unlike time.Local, it reports a name
// that it cannot load instead of turning silently to UTC.
func LoadZone(name string) (*time.Location, error) {
	if name == "" {
		return loadSystemZone(systemZoneFile)
	}
	bare := strings.TrimPrefix(name, ":")
	if strings.HasPrefix(bare, "/") {
		zone, err := loadZoneFile(bare, bare)
		if err != nil {
			return nil, zoneError(name, "cannot be loaded ("+err.Error()+")")
		}
		return zone, nil
	}
	// To Go, "Local" is whichever zone the loading process happens to have.
	if zone, err := time.LoadLocation(bare); err == nil && bare != "Local" {
		return zone, nil
	}
	if looksLikePOSIXRule(bare) {
		zone, err := loadPOSIXRule(bare)
		if err != nil {
			return nil, zoneError(name, "is not a usable POSIX-style rule ("+err.Error()+")")
		}
		return zone, nil
	}
	return nil, zoneError(name, "is not a known zone")
}

func zoneError(name, problem string) error {
	return fmt.Errorf("the time zone TZ=%s %s: use a name such as TZ=Europe/Berlin", quoted(name), problem)
}

func loadSystemZone(path string) (*time.Location, error) {
	zone, err := loadZoneFile("Local", path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return time.UTC, nil
	case err != nil:
		return nil, fmt.Errorf("the system's time zone in %s cannot be loaded (%w): set one, such as TZ=Europe/Berlin", path, err)
	}
	return zone, nil
}

func loadZoneFile(name, path string) (*time.Location, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	// Reading a pipe or a device might never end.
	if !info.Mode().IsRegular() || info.Size() > maxZoneFileSize {
		return nil, errors.New("not a zone file")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	return time.LoadLocationFromTZData(name, data)
}

// withoutPath drops an error's unescaped copy of a path that the message already names.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// loadedZones spares a listing from reading a zone file for every key.
var loadedZones struct {
	sync.Mutex
	byName map[string]loadedZone
}

type loadedZone struct {
	zone *time.Location
	err  error
}

// cachedZone is LoadZone, run at most once for each name.
func cachedZone(name string) (*time.Location, error) {
	loadedZones.Lock()
	defer loadedZones.Unlock()
	loaded, found := loadedZones.byName[name]
	if !found {
		loaded.zone, loaded.err = LoadZone(name)
		if loadedZones.byName == nil {
			loadedZones.byName = make(map[string]loadedZone)
		}
		loadedZones.byName[name] = loaded
	}
	return loaded.zone, loaded.err
}

// zoneOrUTC is for callers that have an answer to give even without their zone.
func zoneOrUTC(name string) *time.Location {
	zone, err := cachedZone(name)
	if err != nil {
		return time.UTC
	}
	return zone
}
