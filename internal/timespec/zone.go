package timespec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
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
func ZoneName() string {
	name, set := os.LookupEnv("TZ")
	if set && name == "" {
		return "UTC"
	}
	return name
}

// LoadZone loads the zone that a value of TZ names: an IANA name or an absolute
// path, either with an optional leading colon. "" is the system's zone,
// whatever this process's TZ says. Unlike time.Local, it reports a name that it
// cannot load instead of turning silently to UTC.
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
		return nil, zoneError(name, "is a POSIX-style rule, which is not supported")
	}
	return nil, zoneError(name, "is not a known zone")
}

func zoneError(name, problem string) error {
	return fmt.Errorf("the time zone TZ=%q %s: use a name such as TZ=Europe/Berlin", name, problem)
}

// looksLikePOSIXRule spots "UTC+2" and "CET-1CEST,M3.5.0,M10.5.0/3".
func looksLikePOSIXRule(name string) bool {
	beforeSlash, _, _ := strings.Cut(name, "/")
	return strings.ContainsFunc(beforeSlash, isDigit)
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
