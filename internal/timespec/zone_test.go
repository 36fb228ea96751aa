package timespec

import (
	"archive/zip"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// goZoneDatabase opens the zone files that come with the Go toolchain.
func goZoneDatabase(t *testing.T) *zip.ReadCloser {
	t.Helper()
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Skip("no Go toolchain:", err)
	}
	database, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib/time/zoneinfo.zip"))
	if err != nil {
		t.Skip("the toolchain has no zone database:", err)
	}
	t.Cleanup(func() { database.Close() })
	return database
}

func writeTempFile(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "zone")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tokyoZoneFile(t *testing.T) string {
	t.Helper()
	data, err := fs.ReadFile(goZoneDatabase(t), "Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	return writeTempFile(t, data)
}

func winterOffset(zone *time.Location) time.Duration {
	return offsetAt(time.Date(2031, time.January, 1, 0, 0, 0, 0, zone))
}

func TestZoneName(t *testing.T) {
	for value, want := range map[string]string{"": "UTC", "Asia/Tokyo": "Asia/Tokyo", ":/etc/localtime": ":/etc/localtime"} {
		t.Setenv("TZ", value)
		if got := ZoneName(); got != want {
			t.Errorf("TZ=%q: ZoneName() = %q, want %q", value, got, want)
		}
	}
	if err := os.Unsetenv("TZ"); err != nil {
		t.Fatal(err)
	}
	if got := ZoneName(); got != "" {
		t.Errorf("TZ unset: ZoneName() = %q", got)
	}
}

func TestLoadZone(t *testing.T) {
	path := tokyoZoneFile(t)
	for name, hours := range map[string]time.Duration{"UTC": 0, ":": 0, "Asia/Tokyo": 9, ":Asia/Tokyo": 9, "EST5EDT": -5, path: 9, ":" + path: 9} {
		if zone, err := LoadZone(name); err != nil || winterOffset(zone) != hours*time.Hour {
			t.Errorf("LoadZone(%q) = %v, %v; want an offset of %d hours", name, zone, err, hours)
		}
	}
}

func TestPOSIXRulesMatchTheZonesTheyDescribe(t *testing.T) {
	for rule, name := range map[string]string{
		"UTC0": "UTC", ":UTC0": "UTC", "CST-8": "Asia/Shanghai", "JST-9": "Asia/Tokyo", "UTC+2": "Etc/GMT+2", "<+03>-3": "Etc/GMT-3", "IST-5:30": "Asia/Kolkata",
		"CET-1CEST,M3.5.0,M10.5.0/3": "Europe/Berlin", "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0": "Australia/Lord_Howe",
	} {
		if _, err := ParsePeriod("day", rule); err != nil {
			t.Fatal(err)
		}
		for at := mustTime(t, "2023-12-30T00:30:00Z"); at.Year() < 2026; at = at.Add(11 * time.Hour) {
			if got, want := (Period{"6h", rule}).End(at), (Period{"6h", name}).End(at); !got.Equal(want) {
				t.Fatalf("%s: End(%v) = %v, want %v", rule, at, got, want)
			}
		}
	}
}

func TestTZDIR(t *testing.T) {
	directory, database := t.TempDir(), goZoneDatabase(t)
	for name, source := range map[string]string{"Own/Office": "Asia/Tokyo", "Asia/Tokyo": "Asia/Tokyo", "Europe/Rome": "Asia/Tokyo", "Europe/Paris": "Africa/Lagos"} {
		data, err := fs.ReadFile(database, source)
		path := filepath.Join(directory, name)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct {
		name, tz, stored string
		hours            time.Duration
	}{
		{"only there", ":Own/Office", directory + "/Own/Office", 9},
		{"the same there", "Asia/Tokyo", "Asia/Tokyo", 9},
		{"another offset there", "Europe/Rome", directory + "/Europe/Rome", 9},
		{"no summer time there", "Europe/Paris", directory + "/Europe/Paris", 1},
		{"not there", "Asia/Dubai", "Asia/Dubai", 4},
		{"a rule", "CST-8", "CST-8", 8},
	} {
		t.Setenv("TZDIR", directory)
		t.Setenv("TZ", test.tz)
		stored, printed := ZoneName(), winterOffset(LocalZone())
		t.Setenv("TZDIR", "")
		loaded, err := LoadZone(stored)
		if err != nil || stored != test.stored || printed != test.hours*time.Hour || winterOffset(loaded) != printed {
			t.Errorf("%s: stored as %q, printed at %v, loaded elsewhere as %v, %v", test.name, stored, printed, loaded, err)
		}
	}
	t.Setenv("TZDIR", directory)
	if zone, err := parseZoneWord("own/office"); err != nil || winterOffset(zone) != 9*time.Hour {
		t.Errorf("typed after a time: %v, %v", zone, err)
	}
}

func TestLoadZoneRefuses(t *testing.T) {
	for cause, names := range map[string][]string{
		"not a known zone": {"Europe/Berlinn", "Europe", "Local", "../zone", "Etc/GMT+99"},
		"POSIX-style":      {"+3", "A1", "Berlin 1", "UTC+25", "UTC+1:60", "<+03-3", "CET-1CEST", "CET-1,M3.5.0,M10.5.0", "CET-1CEST,M13.5.0,M10.5.0", "CET-1CEST,M3.5.0"},
		"no such file":     {filepath.Join(t.TempDir(), "missing")},
		"not a zone file":  {t.TempDir(), writeTempFile(t, make([]byte, maxZoneFileSize+1))},
		"malformed":        {writeTempFile(t, []byte("Europe/Berlin\n"))},
	} {
		for _, name := range names {
			_, err := LoadZone(name)
			for _, part := range []string{cause, name, "TZ=Europe/Berlin"} {
				wantCause(t, name, err, part)
			}
		}
	}
}

func TestSystemZoneIgnoresTZ(t *testing.T) {
	want, err := loadSystemZone(systemZoneFile)
	if err != nil {
		t.Skip(err)
	}
	t.Setenv("TZ", "Pacific/Chatham")
	if got, err := LoadZone(""); err != nil || winterOffset(got) != winterOffset(want) {
		t.Errorf(`LoadZone("") = %v, %v; want the zone of %s`, got, err, systemZoneFile)
	}
}

func TestSystemZoneFile(t *testing.T) {
	if zone, err := loadSystemZone(filepath.Join(t.TempDir(), "missing")); zone != time.UTC || err != nil {
		t.Errorf("missing file: got %v, %v; want UTC", zone, err)
	}
	damaged := writeTempFile(t, []byte("TZif"))
	_, err := loadSystemZone(damaged)
	wantCause(t, damaged, err, "cannot be loaded")
	if zone, err := loadSystemZone(tokyoZoneFile(t)); err != nil || winterOffset(zone) != 9*time.Hour {
		t.Errorf("Tokyo's file: got %v, %v", zone, err)
	}
}

func TestZoneFileIsReadOnce(t *testing.T) {
	path := tokyoZoneFile(t)
	first := zoneOrUTC(path)
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if second := zoneOrUTC(path); second != first || winterOffset(second) != 9*time.Hour {
		t.Errorf("got %v, then %v", first, second)
	}
}

func TestEveryZoneCanBeTypedInAnyCase(t *testing.T) {
	for _, file := range goZoneDatabase(t).File {
		if !strings.Contains(file.Name, "/") {
			continue
		}
		for _, typed := range []string{strings.ToLower(file.Name), strings.ToUpper(file.Name)} {
			if zone, err := parseZoneWord(typed); err != nil || zone.String() != file.Name {
				t.Errorf("%q = %v, %v; want %s", typed, zone, err, file.Name)
			}
		}
	}
}
