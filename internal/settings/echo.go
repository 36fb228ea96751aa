package settings

import (
	"fmt"
	"net/url"
	"strings"

	"guard/internal/secret"

	"github.com/agnivade/levenshtein"
)

const (
	maxEchoedValue = 60
	maxEchoedWord  = 200
)

// BadValue words every complaint about a value in the same way.
func BadValue(name, text string, cause error, example string) error {
	return Option{Example: example}.BadValue(name, text, cause)
}

// BadValue is the complaint about a value of the option, which was written as name.
func (o Option) BadValue(name, text string, cause error) error {
	return fmt.Errorf("%s %s; example: %s %s", name, o.complaint(text, cause), name, o.Example)
}

// complaint cuts the cause short too, since it may quote a part of the value.
func (o Option) complaint(text string, cause error) string {
	return fmt.Sprintf("%q: %s", o.shown(text), cut(cause.Error(), maxEchoedWord))
}

// shown is as much of a refused value as a message may repeat.
func (o Option) shown(text string) string {
	switch {
	case o.Form == Variable:
		text = withoutValue(text)
	case o.Form == Secret && strings.TrimSpace(text) != "" && !strings.Contains(text, "://") && !strings.HasPrefix(text, secret.Prefix):
		text = "..."
	}
	return cut(Shorten(text), maxEchoedValue)
}

// withoutValue hides all that follows a variable's name, even if something else than "=" stands between them.
func withoutValue(entry string) string {
	if end := strings.IndexAny(entry, "=: "); end >= 0 {
		return entry[:end+1] + "..."
	}
	return entry
}

// Shorten makes users' text fit for a message. It cuts any URL after its scheme, as a mistyped one may have lost the "@" after its password.
func Shorten(text string) string {
	if scheme, _, isURL := strings.Cut(text, "://"); isURL {
		text = scheme + "://..."
	}
	return cut(text, maxEchoedWord)
}

func cut(text string, most int) string {
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "..."
	}
	return text
}

// onlyHost hides all of a URL but its scheme and host. The path of "file:PATH" is no secret.
func onlyHost(text string) string {
	if strings.HasPrefix(text, secret.Prefix) {
		return text
	}
	parsed, err := url.Parse(strings.TrimSpace(text))
	// An "@" past the host means that a "/" or "?" in the password ended the host early.
	if err != nil || parsed.Host == "" || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
		return "..."
	}
	return parsed.Scheme + "://" + parsed.Hostname() + "/..."
}

// withOnlyHosts applies onlyHost to each URL in a command, where the address of a webhook is often its password.
func withOnlyHosts(command string) string {
	words := strings.Split(command, " ")
	for i, word := range words {
		if before, after, isURL := strings.Cut(word, "://"); isURL {
			words[i] = before + "://" + strings.TrimPrefix(onlyHost("x://"+strings.TrimRight(after, `'"`)), "x://")
		}
	}
	return strings.Join(words, " ")
}

// Nearest returns the name that was most likely meant, or nothing if none is near.
func Nearest(written string, names []string) (nearest string) {
	const longestName = 40
	written = strings.ToLower(strings.ReplaceAll(strings.Trim(written, "- "), "_", "-"))
	if len(written) > longestName {
		return ""
	}
	least := 2 + len(written)/3
	for _, name := range names {
		distance := levenshtein.ComputeDistance(written, name)
		// "retries" and "lock" are far from their names by letters, but begin as those do.
		if len(written) > 3 && len(name) > 3 && written[:4] == name[:4] {
			distance = min(distance, 1+len(written)/3)
		}
		if distance < least && distance < min(len(written), len(name)) {
			nearest, least = name, distance
		}
	}
	return nearest
}
