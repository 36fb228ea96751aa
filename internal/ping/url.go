package ping

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

const maxURL = 2000

// Check says what is wrong with a URL, without quoting it.
func Check(template string) error {
	_, err := parse(template, "key")
	return err
}

func parse(template, key string) (*url.URL, error) {
	parsed, err := url.Parse(escapeStrays(strings.ReplaceAll(template, "{key}", Slug(key))))
	switch {
	case len(template) > maxURL:
		return nil, fmt.Errorf("it is %d bytes long, and the limit is %d", len(template), maxURL)
	case strings.ContainsAny(strings.ReplaceAll(template, "{key}", ""), "{}"):
		return nil, errors.New("it has braces, and only {key} stands for something")
	case err != nil || strings.Contains(template, " ") || !utf8.ValidString(template):
		return nil, errors.New("it is not a valid URL")
	case parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return nil, errors.New("it must start with http:// or https://, and a host")
	}
	return parsed, nil
}

// Slug is what {key} stands for: the key itself if Healthchecks takes that for a name, and otherwise its words and a hash of it.
func Slug(key string) string {
	const maxSlug, hashBytes = 100, 6
	isForeign := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_' }
	if len(key) <= maxSlug && !strings.ContainsFunc(key, isForeign) {
		return key
	}
	words := strings.Join(strings.FieldsFunc(strings.ToLower(key), isForeign), "-")
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%.*s-%x", maxSlug-1-2*hashBytes, cmp.Or(words, "key"), sum[:hashBytes])
}

// escapeStrays escapes what may not stand in a path, such as é. Left to itself, net/url would then undo the URL's own escapes too.
func escapeStrays(address string) string {
	var escaped strings.Builder
	for _, r := range address {
		if r < utf8.RuneSelf && !strings.ContainsRune("\"<>\\^`|", r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(url.PathEscape(string(r)))
		}
	}
	return escaped.String()
}

// address adds the event to the URL's path, and the run's id to its query.
func address(template, key, event, rid string) (*url.URL, error) {
	target, err := parse(template, key)
	if err != nil {
		return nil, err
	}
	target = target.JoinPath(event)
	target.RawQuery = strings.TrimPrefix(target.RawQuery+"&rid="+rid, "&")
	return target, nil
}
