package redisstore

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestURLsThatParse(t *testing.T) {
	one := func(address string) []string { return []string{address} }
	for text, want := range map[string]target{
		"redis://db":                        {addresses: one("db:6379")},
		"  REDIS://db:7000/ \n":             {addresses: one("db:7000")},
		"redis://[::1]/3":                   {addresses: one("[::1]:6379"), server: login{db: 3}},
		"redis://db?db=4&":                  {addresses: one("db:6379"), server: login{db: 4}},
		"redis://:pw@db":                    {addresses: one("db:6379"), server: login{password: "pw"}},
		"redis://al@db":                     {addresses: one("db:6379"), server: login{user: "al"}},
		"redis://al:p@w:+@db":               {addresses: one("db:6379"), server: login{user: "al", password: "p@w:+"}},
		"redis://al:%2F%23%25@db":           {addresses: one("db:6379"), server: login{user: "al", password: "/#%"}},
		"redis://db?prefix=a+b%20c":         {addresses: one("db:6379"), prefix: "a+b c"},
		"redis://a?addr=b:1&addr=c&addr=a":  {addresses: []string{"a:6379", "b:1", "c:6379"}},
		"unix:///run/r.sock":                {addresses: one("/run/r.sock")},
		"Unix://al:pw@/run/r%401.sock?db=2": {addresses: one("/run/r@1.sock"), server: login{"al", "pw", 2}},
		"redis://:pw@a/1?master_set=m&addr=b&sentinel_username=su&sentinel_password=s=p": {
			addresses: []string{"a:26379", "b:26379"}, masterSet: "m",
			server: login{password: "pw", db: 1}, sentinel: login{user: "su", password: "s=p"},
		},
	} {
		if want.prefix == "" {
			want.prefix = "guard"
		}
		if got, err := parseURL(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("parseURL(%q) = %+v, %v; want %+v", text, got, err, want)
		}
	}
}

var badURLs = map[string]string{
	"":                                  "must start with redis://",
	"db:6379":                           "must start with redis://",
	"s3cr3t@db":                         "must start with redis://",
	"http://:s3cr3t@db":                 "must start with redis://",
	"redis://":                          "needs one host",
	"redis://:s3cr3t@":                  "needs one host",
	"redis://:7000":                     "needs one host",
	"redis://db:":                       "needs one host",
	"redis://db:0":                      "needs one host",
	"redis://db:70000":                  "needs one host",
	"redis://a,b":                       "?addr=HOST:PORT",
	"redis://al:s3cr3t":                 "check the port",
	"redis://:s3cr3t/w0rd@db":           "percent-encode",
	"redis://al:123/w0rd@db":            "percent-encode",
	"redis://al:123?w0rd@db":            "percent-encode",
	"redis://al:123#w0rd@db":            "percent-encode",
	"redis://:s3cr3t@w0rd/x@db":         "percent-encode",
	"redis://:s3cr3t%w0rd@db":           "percent-encode",
	"redis://:s3cr3t w0rd@db":           "percent-encode",
	"unix://:s3cr3t/w0rd@/r.sock":       "percent-encode",
	"redis://db/one":                    "must be a number",
	"redis://db/-1":                     "must be a number",
	"redis://db/1/2":                    "must be a number",
	"redis://db/1?db=1":                 "given twice",
	"redis://db?prefix=a&prefix=a":      "prefix is given twice",
	"redis://db?prefix=":                "prefix is empty",
	"redis://db?prefix=100%":            "stray %",
	"redis://db?prefx=a":                `unknown option "prefx"`,
	"redis://db?password=s3cr3t":        `unknown option "password"`,
	"redis://db?password=s3cr3t&w0rd":   `unknown option "password"`,
	"redis://db?addr=a:1,b:2":           "repeat it",
	"redis://db?ca_file=/ca.pem":        "need rediss://",
	"rediss://db?ca_file=/no/such":      "no such file",
	"rediss://db?ca_file=url_test.go":   "no PEM certificate",
	"rediss://db?cert_file=url_test.go": "go together",
	"unix://r.sock":                     "absolute path",
	"unix://":                           "absolute path",
	"unix:///r.sock?addr=b":             "does not go with unix://",

	"redis://db?sentinel_password=s3cr3t":                   "need master_set",
	"redis://db?master_set=m&sentinel_password:s3cr3t":      `unknown option "sentinel_password"`,
	"redis://db?master_set=m&sentinel_password=s3cr3t&w0rd": "%26",
}

func TestURLsThatAreRefused(t *testing.T) {
	for url, advice := range badURLs {
		t.Run(url, func(t *testing.T) {
			_, err := New(Options{URL: url})
			wantMistake(t, err, advice)
		})
	}
}

func TestLeaseHasALeastLength(t *testing.T) {
	_, err := New(Options{URL: "redis://db.invalid", Lease: 999 * time.Millisecond})
	wantMistake(t, err, "too short")
}

func FuzzURL(f *testing.F) {
	for url := range badURLs {
		f.Add(url)
	}
	f.Add("rediss://al:pw@[::1]:7000/2?addr=b&master_set=m")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "_file") {
			return // It would open a path of the fuzzer's choosing.
		}
		if got, err := parseURL(text); err == nil && (len(got.addresses) == 0 || got.prefix == "" || got.server.db < 0) {
			t.Errorf("parseURL(%q) = %+v", text, got)
		}
		// Whatever a password holds, it is either understood or refused, and it never shows.
		got, err := parseURL("redis://al:1" + text + "w0rd@db")
		if err != nil && strings.Contains(err.Error(), "w0rd") {
			t.Errorf("the password shows in %q", err)
		}
		if err == nil && !reflect.DeepEqual(got.addresses, []string{"db:6379"}) {
			t.Errorf("a password of %q led to %v", text, got.addresses)
		}
	})
}
