package text

import (
	"encoding/json"
	"math/rand"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/quick"
)

func TestRawSurvivesJSON(t *testing.T) {
	t.Parallel()
	survives := func(data []byte, valid string) bool {
		sent := []Raw{Raw(data), Raw(valid), "", `{"base64":"eA=="}`}
		var received []Raw
		stored, err := json.Marshal(sent)
		return err == nil && json.Unmarshal(stored, &received) == nil && slices.Equal(sent, received)
	}
	if err := quick.Check(survives, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestRawIsPlainTextWhereItCanBe(t *testing.T) {
	t.Parallel()
	stored, err := json.Marshal([]Raw{"café", "\xff"})
	if want := `["café",{"base64":"/w=="}]`; err != nil || string(stored) != want {
		t.Errorf("got %s, %v; want %s", stored, err, want)
	}
}

func TestEscape(t *testing.T) {
	t.Parallel()
	for input, want := range map[string]string{
		`plain "text" \ 日本語 é`: `plain "text" \ 日本語 é`,
		"a\nb\tc\r":            `a\nb\tc\r`,
		"\x1b[2J\x00\x7f":      `\x1b[2J\x00\x7f`,
		"\u009b31m":            `\u009b31m`,
		"\u202egnp.sh":         `\u202egnp.sh`,
		"a\u2028b":             `a\u2028b`,
		"\xff\xc3":             `\xff\xc3`,
		"\ufffd":               "\ufffd",
	} {
		if got := Escape(input); got != want {
			t.Errorf("Escape(%q) = %q, want %q", input, got, want)
		}
	}
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	t.Parallel()
	words := []string{"", "plain", "a b", "it's", "''", "$HOME", "~", "*", "#", "a\nb", `\`, `"`, "`id`", "a;b", "{a,b}", "é", "\xff", "-n"}
	script := `printf '%s\0'`
	for _, word := range words {
		script += " " + Quote(word)
	}
	output, err := exec.Command("/bin/sh", "-c", script).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(output) != want {
		t.Errorf("got %q, %v; want %q", output, err, want)
	}
	if got := Quote("./job-1.sh"); got != "./job-1.sh" {
		t.Errorf("a plain word was quoted: %s", got)
	}
}
