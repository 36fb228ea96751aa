package proc

import (
	"os/exec"
	"slices"
	"strings"
)

// MisreadsRedirection reports whether a script has bash's "&>", and the shell would put the command in the background for it.
// The shell is given with its options, and is /bin/sh if empty.
func MisreadsRedirection(words []string, script string) bool {
	if len(words) == 0 {
		words = []string{shell}
	}
	isShell := slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(word, "sh") })
	if !isShell || !hasBashRedirection(script) {
		return false
	}
	// Only the shell can tell, as /bin/sh may be dash, bash or busybox.
	argv := WithShell(words, "echo misread &>/dev/null; wait")
	printed, _ := exec.Command(argv[0], argv[1:]...).Output()
	return string(printed) == "misread\n"
}

// hasBashRedirection looks for "&>" outside quotes, comments and here-documents.
func hasBashRedirection(script string) bool {
	// open has the quotes and parentheses that are not yet closed, as in "$(cmd)". Its last is the innermost.
	open := []byte{'('}
	var delimiters []string
	for i := 0; i < len(script); i++ {
		rest, c, inside := script[i:], script[i], open[len(open)-1]
		switch {
		case c == inside && c != '(', c == ')' && inside == '(' && len(open) > 1:
			open = open[:len(open)-1]
		case inside == '\'':
		case c == '\\' || strings.HasPrefix(rest, "&&"):
			i++
		case strings.HasPrefix(rest, "$("):
			open, i = append(open, '('), i+1
		case inside == '"':
		case c == '\'' || c == '"' || c == '(':
			open = append(open, c)
		case c == '#' && (i == 0 || strings.IndexByte(" \t\n;&|(", script[i-1]) >= 0):
			i += strings.IndexByte(rest+"\n", '\n') - 1
		case strings.HasPrefix(rest, "<<"):
			word := strings.TrimLeft(rest, "<- \t") + "\n"
			delimiters, i = append(delimiters, strings.Trim(word[:strings.IndexAny(word, " \t\n;&|<>)")], `'"\`)), i+1
		case c == '\n' && len(delimiters) > 0:
			i, delimiters = i+documentsLength(rest[1:], delimiters), nil
		case strings.HasPrefix(rest, "&>"):
			return true
		}
	}
	return false
}

// documentsLength counts the bytes up to the end of the last here-document. It is 0 if that has no end, as after the shift in $((1<<2)).
func documentsLength(text string, delimiters []string) (length int) {
	for line := range strings.Lines(text) {
		length += len(line)
		if strings.Trim(line, "\t\n") == delimiters[0] {
			if delimiters = delimiters[1:]; len(delimiters) == 0 {
				return length
			}
		}
	}
	return 0
}
