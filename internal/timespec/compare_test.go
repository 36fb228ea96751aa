package timespec

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These tests ask at(1) and GNU date what each spelling in the tables means. Where both guard and the
// other program accept one, they must give the same instant, or it must be a difference listed here.
// Spellings that guard refuses have their causes checked by TestParseTimeRefuses.

var differencesFromDate = map[string][]string{
	"date stays in this day or year, even if that is past": {
		"10:20", "12am", "12:30am", "0:00", "09:00", "9:00", "9am", "0900", "wednesday 9:00", "10am Jun 11",
	},
	"date takes a number after a 24-hour time for a zone's offset": {"16:00 + 3 days"},
}

var differencesFromAt = map[string][]string{
	"at counts every increment on the clock, across daylight saving": {"now + 150 days", "now + 3600 hours", "4pm + 3600 hours"},
	"at holds a UTC time against the local clock to choose the day":  {"9:00 UTC"},
	"at turns February 29 of a common year into March 1":             {"noon Feb 29"},
	"at stops reading at a non-breaking space":                       {"3:30\u202fPM", "\ttomorrow\u00a0 15:00\n"},
}

// acrossDaylightSaving end after the clocks have gone back.
var acrossDaylightSaving = []string{"now + 150 days", "4pm + 150 days", "4pm + 3600 hours", "now + 3600 hours"}

// fromTheManualOfAt are its three examples, which must be compared and not merely refused by one side.
var fromTheManualOfAt = []string{"4pm + 3 days", "10am Jul 31", "1am tomorrow"}

// An oracle says which instant another program takes a spelling for.
type oracle func(text string) (instant time.Time, accepted bool)

func compareWith(t *testing.T, other oracle, precision time.Duration, differences map[string][]string) {
	now := mustTime(t, tableNow).Truncate(time.Second)
	spellings := slices.Concat(slices.Concat(slices.Collect(maps.Values(acceptedTimes))...), acrossDaylightSaving, fromTheManualOfAt)
	listed := slices.Concat(slices.Collect(maps.Values(differences))...)
	for _, text := range spellings {
		ours, err := ParseTime(text, now, tableZone)
		if err != nil {
			t.Errorf("%q: %v", text, err)
			continue
		}
		theirs, accepted := other(text)
		differs := accepted && !ours.Truncate(precision).Equal(theirs.Truncate(precision))
		if differs != slices.Contains(listed, text) || !accepted && slices.Contains(fromTheManualOfAt, text) {
			t.Errorf("%q is %v to guard and %v to the other (accepted: %t), which the list of differences does not say", text, ours, theirs, accepted)
		}
	}
}

func findProgram(t *testing.T, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts hundreds of processes")
	}
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is not installed", name)
	}
	return path
}

func findGNUDate(t *testing.T) string {
	t.Helper()
	path := findProgram(t, "date")
	if version, _ := inZone(tableZone, path, "--version"); !strings.Contains(version, "GNU coreutils") {
		t.Skip("this date is not GNU's")
	}
	return path
}

func inZone(zone, program string, args ...string) (output string, err error) {
	command := exec.Command(program, args...)
	command.Env = []string{"TZ=" + zone, "LC_ALL=C"}
	combined, err := command.CombinedOutput()
	return string(combined), err
}

// atTableNow runs a program that sees the time of the tables. The machine's clock is not touched.
func atTableNow(t *testing.T, args ...string) (output string, err error) {
	t.Helper()
	frozen := mustTime(t, tableNow).Format(time.DateTime)
	return inZone(tableZone, findProgram(t, "faketime"), append([]string{"-f", frozen}, args...)...)
}

func TestTimesAgreeWithGNUDate(t *testing.T) {
	t.Parallel()
	date := findGNUDate(t)
	compareWith(t, func(text string) (time.Time, bool) {
		output, err := atTableNow(t, date, "--date", text, "+%FT%T.%N%:z")
		if err != nil {
			return time.Time{}, false
		}
		return mustTime(t, strings.TrimSpace(output)), true
	}, time.Nanosecond, differencesFromDate)
}

func TestTimesAgreeWithAt(t *testing.T) {
	t.Parallel()
	// faketime has no effect on a setuid program, so the test runs a plain copy.
	program, err := os.ReadFile(findProgram(t, "at"))
	if err != nil {
		t.Skip(err)
	}
	at := filepath.Join(t.TempDir(), "at")
	// A fork in a parallel test could inherit the open file, and make the copy busy.
	syscall.ForkLock.RLock()
	err = os.WriteFile(at, program, 0o700)
	syscall.ForkLock.RUnlock()
	if err != nil {
		t.Fatal(err)
	}
	// With -v, at prints the time first. It then fails to read the script, so no job is submitted.
	ask := func(text string) string {
		output, err := atTableNow(t, at, "-v", "-f", at+".missing", "--", text)
		if err == nil {
			t.Fatalf("at did not fail on a missing script: %s", output)
		}
		return output
	}
	if output := ask("noon"); !strings.Contains(output, "Jun 12 12:00:00 2030") {
		t.Skipf("a plain copy of at works only for root: %s", output)
	}
	compareWith(t, func(text string) (time.Time, bool) {
		line, _, _ := strings.Cut(ask(text), "\n")
		instant, err := time.ParseInLocation(time.ANSIC, line, mustZone(t, tableZone))
		return instant, err == nil
	}, time.Minute, differencesFromAt)
}

func TestWhatDatePrintsIsReadBack(t *testing.T) {
	t.Parallel()
	date, now := findGNUDate(t), mustTime(t, tableNow)
	// The last two are what plain date prints in the en_US and en_GB locales.
	forms := []string{"+%a %b %e %T %Z %Y", "-R", "-Iminutes", "-Iseconds", "--rfc-3339=ns", "+%a %d %b %Y %r %Z", "+%a %e %b %T %Z %Y"}
	for _, zone := range []string{
		"UTC", "Europe/Berlin", "Europe/Dublin", "America/New_York", "America/Sao_Paulo", "Asia/Kathmandu", "Pacific/Guam", "Pacific/Kiritimati",
		"UTC0", "CST-8", "<+0330>-3:30", "CET-1CEST,M3.5.0,M10.5.0/3", "NZST-12NZDT,M9.5.0,M4.1.0/3",
	} {
		// Summer, winter, and both halves of the hour that Europe repeats.
		for _, text := range []string{"2031-07-31T10:00:00Z", "2031-01-02T23:59:00Z", "2030-10-27T00:30:00Z", "2030-10-27T01:30:00Z"} {
			want := mustTime(t, text)
			for _, form := range forms {
				printed, err := inZone(zone, date, "--date", text, form)
				if err != nil {
					t.Fatal(printed, err)
				}
				if got, err := ParseTime(printed, now, zone); err != nil || !got.Equal(want) {
					t.Errorf("TZ=%s: %q = %v, %v; want %v", zone, printed, got, err, want)
				}
			}
		}
	}
}
