package settings

import "strings"

const (
	maxNesting    = 16
	maxNameLength = 4096
)

// tooDeepAt returns the first line on which a TOML text passes the limits of nesting, or else 0. The library copies a
// name's whole path at each level and for each value, so a few kilobytes of dots or brackets would take gigabytes.
func tooDeepAt(content string) (line int) {
	// dots are those in the name or the value that began at start.
	depth, dots, start, inHeading := 0, 0, 0, false
	for i := 0; i < len(content); i++ {
		isTooLong := false
		switch content[i] {
		case '#':
			comment, _, _ := strings.Cut(content[i:], "\n")
			i += len(comment) - 1
		case '"', '\'':
			i += quotedLength(content[i:]) - 1
		case '.':
			dots++
		case '[', '{':
			inHeading = depth == 0 && strings.TrimSpace(content[start:i]) == "" || inHeading
			depth, start = depth+1, i
		case ']', '}':
			depth, isTooLong = depth-1, inHeading && i-start > maxNameLength
		case '=':
			dots, isTooLong = 0, i-start > maxNameLength
		case '\n', ',':
			dots, start, inHeading = 0, i, false
		}
		if depth > maxNesting || dots >= maxNesting || isTooLong {
			return 1 + strings.Count(content[:i], "\n")
		}
	}
	return 0
}

// quotedLength is that of the TOML string with which a text begins. One that is not closed is for the library to report.
func quotedLength(text string) int {
	quote := text[:1]
	if len(text) > 2 && text[1] == text[0] && text[2] == text[0] {
		quote = text[:3]
	}
	for i := len(quote); i < len(text); i++ {
		if text[i] == '\\' && text[0] == '"' {
			i++
		} else if strings.HasPrefix(text[i:], quote) {
			// A string in three quotes may end with a quote of its own.
			return len(text) - len(strings.TrimLeft(text[i:], text[:1]))
		}
	}
	return len(text)
}
