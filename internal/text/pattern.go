package text

import "strings"

// IsPattern reports whether a name has a "*", which stands for any text.
func IsPattern(name string) bool { return strings.Contains(name, "*") }

// Matches reports whether a key fits a pattern with at least one "*". path.Match would not do,
// since keys hold "/", "?" and "[" as plain text.
func Matches(pattern, key string) bool {
	var hasMore bool
	part, pattern, _ := strings.Cut(pattern, "*")
	rest, found := strings.CutPrefix(key, part)
	for found {
		if part, pattern, hasMore = strings.Cut(pattern, "*"); !hasMore {
			return strings.HasSuffix(rest, part)
		}
		_, rest, found = strings.Cut(rest, part)
	}
	return false
}
