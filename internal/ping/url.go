package ping

import (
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
	parsed, err := url.Parse(escapeStrays(strings.ReplaceAll(template, "{key}", escape(key))))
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

// escape makes a key one piece of text, in a path or in a query.
func escape(key string) string {
	if key == "." || key == ".." {
		return strings.Repeat("%2E", len(key))
	}
	return strings.ReplaceAll(url.QueryEscape(key), "+", "%20")
}

// escapeStrays escapes what may not stand in a path, such as é. Left to itself, net/url would then undo the key's escapes too.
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
