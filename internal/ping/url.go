package ping

import (
	"errors"
	"net/url"
	"strings"
	"unicode"
)

const maxURL = 4096

// Check says what is wrong with a URL, without quoting it.
func Check(template string) error {
	_, err := parse(template, "key")
	return err
}

// Host is the part of a URL that may be shown.
func Host(template string) string {
	parsed, err := parse(template, "key")
	if err != nil {
		return ""
	}
	return parsed.Host
}

func parse(template, key string) (*url.URL, error) {
	template = strings.TrimSpace(template)
	parsed, err := url.Parse(strings.ReplaceAll(template, "{key}", escape(key)))
	switch {
	case len(template) > maxURL:
		return nil, errors.New("the URL is longer than 4096 bytes")
	case strings.ContainsFunc(template, unicode.IsSpace):
		return nil, errors.New("the URL has a space in it; write that as %20")
	case strings.ContainsAny(strings.ReplaceAll(template, "{key}", ""), "{}"):
		return nil, errors.New("the URL has braces, and only {key} stands for something")
	case err != nil:
		return nil, errors.New("it is not a valid URL")
	case parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return nil, errors.New("the URL must start with https:// or http://, and a host")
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
