package timespec

import (
	"encoding/json"
	"testing"
	"time"
)

var acceptedQuotas = map[Quota][]string{
	{10, time.Minute}:            {"10/60s", "10/60", "10/m", "10/min", "10/MIN", "10/minute", "10 / min", " 10/1m ", "010/m", "10r/m", "10 req/m", "10R / min", "10 requests per minute", "10/PT1M"},
	{10, 5 * time.Minute}:        {"10 per 5 minutes", "10/5m"},
	{10, time.Hour}:              {"10 per hour", "10 PER Hour", "10\u00a0per\thour", "10/H"},
	{100, 24 * time.Hour}:        {"100/1d", "100/day"},
	{3, 90 * time.Minute}:        {"3/1h 30m", "3/1.5h"},
	{1, 500 * time.Millisecond}:  {"1/500ms", "1/.5s"},
	{1_000_000_000, time.Second}: {"1000000000/s"},
	{1_000_000_000_000, day}:     {"1000000000000/d"},
}

var refusedQuotas = map[string][]string{
	"empty":                  {"", " "},
	"count of zero":          {"0/m", "00/1h"},
	"period of zero":         {"10/0", "10/0s"},
	"period is missing":      {"10", "10/", "10 per", "10 / ", "10r"},
	"minutes or months":      {"10/M", "10/1M"},
	"months are ambiguous":   {"10/month"},
	"comma":                  {"1,000/h", "10/1,5h"},
	"whole number":           {"1.5/s", ".5/s"},
	"negative":               {"-1/s", "1/-1s"},
	"must come first":        {"/m", "ten/m", "+1/s"},
	"over 1,000,000,000,000": {"1000000000001/s", "99999999999999999999/s"},
	"10 years":               {"1/4000d"},
	`expected "/"`:           {"10m", "10 a day", "1e3/s", "1 000/h", "10k/s", "10 MB/s", "10rps"},
	"expected a number":      {"10//m", "10/m/s", "10/h30m", "10/+5m"},
	"unknown unit":           {"10/fortnight"},
}

func TestParseQuota(t *testing.T) {
	for want, spellings := range acceptedQuotas {
		for _, text := range spellings {
			if got, err := ParseQuota(text); got != want || err != nil {
				t.Errorf("ParseQuota(%q) = %v, %v; want %v", text, got, err, want)
			}
		}
	}
}

func TestParseQuotaRefuses(t *testing.T) {
	for cause, spellings := range refusedQuotas {
		for _, text := range spellings {
			_, err := ParseQuota(text)
			wantCause(t, text, err, cause)
		}
	}
}

func TestParseRate(t *testing.T) {
	fractions := map[Quota][]string{
		{1, 2 * time.Second}:     {"0.5/s", ".5/s", "0.500/s", "0.5r/s", "0.5 req per second"},
		{5, 2 * time.Minute}:     {"2.5/m", "2.5000/m"},
		{333, 1000 * time.Hour}:  {"0.333/h"},
		{10, time.Second}:        {"10.0/s", "10./s"},
		{1, 10000 * time.Second}: {"0.0001/s"},
	}
	for _, table := range []map[Quota][]string{acceptedQuotas, fractions} {
		for want, spellings := range table {
			for _, text := range spellings {
				if got, err := ParseRate(text); got != want || err != nil {
					t.Errorf("ParseRate(%q) = %v, %v; want %v", text, got, err, want)
				}
			}
		}
	}
	for cause, spellings := range map[string][]string{
		"count of zero":      {"0.0/s", "0/s"},
		"separate thousands": {"1.000/h", "12.500/d"},
		"not a number":       {"1.000.000/d", "./s"},
		"comma":              {"0,5/s"},
		"over 10 years":      {"0.0001/d", "0.333333333/s", "0.000000000001/3653d"},
		"at most 12 digits":  {"0.3333333333333333/s", "999999999999.5/s"},
	} {
		for _, text := range spellings {
			_, err := ParseRate(text)
			wantCause(t, text, err, cause)
		}
	}
}

func TestQuotaWrittenForms(t *testing.T) {
	quota := Quota{Count: 10, Per: time.Minute}
	if got := quota.String(); got != "10/1m" {
		t.Errorf("String() = %q", got)
	}
	if got, err := json.Marshal(quota); string(got) != `{"count":10,"per_ns":60000000000}` {
		t.Errorf("JSON = %s, %v", got, err)
	}
}

func FuzzParseQuota(f *testing.F) {
	addSeeds(f, acceptedQuotas)
	addSeeds(f, refusedQuotas)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseQuota(text)
		if err != nil {
			wantPrintable(t, text, err)
			return
		}
		if got.Count < 1 || got.Count > MaxCount || got.Per <= 0 || got.Per > MaxDuration {
			t.Fatalf("%q = %v, out of range", text, got)
		}
		if again, err := ParseQuota(got.String()); again != got || err != nil {
			t.Fatalf("%q = %v, but reads back as %v, %v", text, got, again, err)
		}
	})
}
