package proc

import (
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mattn/go-shellwords"
)

// shellWords are the keywords and built-ins of dash, bash and busybox, any of which /bin/sh may be.
// Some also exist as programs that behave differently, such as echo.
const shellWords = " . : alias bg bind break builtin caller case cd chdir command compgen complete compopt" +
	" continue coproc declare dirs disown do done echo elif else enable esac eval exec exit export false fc fg" +
	" fi for function getopts hash help history if in jobs kill let local logout mapfile newgrp popd printf" +
	" pushd pwd read readarray readonly return select set shift shopt source suspend test then time times" +
	" trap true type typeset ulimit umask unalias unset until wait while "

// Split turns a command string into arguments that do what /bin/sh would do with it.
// Plain words and quotes need no shell; anything else goes to one whole.
func Split(script string) []string {
	if words, ok := splitPlain(script); ok {
		return words
	}
	return WithShell([]string{shell}, script)
}

// WithShell returns the arguments that have a shell, given with its options, run a command string.
func WithShell(words []string, script string) []string {
	if strings.HasPrefix(script, "-") || strings.HasPrefix(script, "+") {
		return append(slices.Clone(words), "-c", "--", script)
	}
	return append(slices.Clone(words), "-c", script)
}

// Words splits text that has only plain words and quotes.
func Words(text string) (words []string, ok bool) {
	if !isPlain(text) {
		return nil, false
	}
	parser := &shellwords.Parser{}
	words, err := parser.Parse(text)
	return words, err == nil && parser.Position == -1 && len(words) > 0 && words[0] != ""
}

func splitPlain(script string) ([]string, bool) {
	words, ok := Words(script)
	// Without PATH, a shell searches more directories than execvp.
	_, hasPath := os.LookupEnv("PATH")
	if !ok || !hasPath || strings.ContainsAny(words[0], "=%") || strings.Contains(shellWords, " "+words[0]+" ") {
		return nil, false
	}
	return words, true
}

// isPlain accepts only the characters that go-shellwords and the shell read alike.
func isPlain(script string) bool {
	var quote rune
	for _, r := range script {
		switch {
		case r == utf8.RuneError:
			return false
		case quote != 0 && r == quote:
			quote = 0
		case quote == '"' && strings.ContainsRune("$`\\", r):
			return false
		case quote != 0:
		case r == '\'' || r == '"':
			quote = r
		case !isPlainRune(r):
			return false
		}
	}
	return quote == 0
}

func isPlainRune(r rune) bool {
	return r >= utf8.RuneSelf || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' ||
		strings.ContainsRune(" \t_-+./:,@%=", r)
}

// Interpreter returns the program on a script's #! line and, as the kernel has it, the rest of that line as one argument.
// It is nil if the script has no such line.
func Interpreter(script string) []string {
	first, _, _ := strings.Cut(script, "\n")
	line, found := strings.CutPrefix(first, "#!")
	if line = strings.Trim(line, " \t"); !found || line == "" {
		return nil
	}
	if end := strings.IndexAny(line, " \t"); end >= 0 {
		return []string{line[:end], strings.TrimLeft(line[end:], " \t")}
	}
	return []string{line}
}
