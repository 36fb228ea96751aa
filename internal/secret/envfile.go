package secret

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

const blanks = " \t"

// Variables reads an env file into NAME=VALUE entries.
//
// People write such files for a shell, for systemd and for Docker. Where those would read an unquoted
// value differently, the line is refused. The libraries for this format guess, and so cut passwords short.
func Variables(path string) (variables []string, err error) {
	content, err := read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the env file %s: %w", path, err)
	}
	file := envFile{rest: content + "\n", names: map[string]bool{}}
	for file.rest != "" {
		start := len(content) + 1 - len(file.rest)
		if err := file.readEntry(); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, 1+strings.Count(content[:start], "\n"), err)
		}
	}
	return file.variables, nil
}

// IsName reports whether a variable may have that name.
func IsName(name string) bool {
	return name != "" && !strings.ContainsAny(name[:1], "0123456789.-") && strings.TrimLeft(name, nameLetters+".-") == ""
}

const nameLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

// envFile is a file that is being read. Its rest is empty, or ends in a line end.
type envFile struct {
	rest      string
	variables []string
	names     map[string]bool
}

func (f *envFile) takeLine() (line string) {
	line, f.rest, _ = strings.Cut(f.rest, "\n")
	return line
}

// readEntry consumes one line, or several if a quoted value spans them.
func (f *envFile) readEntry() (err error) {
	whole := f.rest
	line := f.takeLine()
	name, value, hasValue := strings.Cut(line, "=")
	name = strings.TrimSpace(name)
	words := strings.Fields(name)
	forShell := len(words) == 2 && words[0] == "export"
	if forShell {
		name = words[1]
	}
	_, isInherited := os.LookupEnv(name)
	switch value = strings.TrimLeft(value, blanks); {
	case name == "" && !hasValue, strings.HasPrefix(name, "#"), strings.HasPrefix(name, ";"):
		return nil
	case !hasValue && (isInherited || f.names[name]):
		// For Docker and for a shell, a name alone passes on a variable that is already set.
		return nil
	case !hasValue || !IsName(name):
		return errors.New("it is not of the form NAME=VALUE")
	case !strings.HasPrefix(value, "'") && refersTo(value, name):
		return fmt.Errorf("nothing is expanded, so %[1]s cannot build on $%[1]s; write out the whole value", name)
	case strings.HasPrefix(value, "'") || strings.HasPrefix(value, `"`):
		f.rest = whole[len(line)-len(value):]
		value, err = f.takeQuoted()
	default:
		// In "NAME= # unset", the blank before the comment has just been trimmed.
		_, written, _ := strings.Cut(line, "=")
		value, err = unquoted(written, forShell)
	}
	f.variables, f.names[name] = append(f.variables, name+"="+value), true
	return err
}

// refersTo spots PATH=$PATH:/opt/bin, which nobody means as plain text.
func refersTo(value, name string) bool {
	_, after, found := strings.Cut(value, "$"+name)
	return found && strings.TrimLeft(after, nameLetters) == after || strings.Contains(value, "${"+name+"}")
}

// unquoted reads a value that runs to the end of its line. Only "export" tells that the line was written for a shell.
func unquoted(written string, forShell bool) (string, error) {
	const advice = "; put the value in single quotes"
	value, _, hasComment := strings.Cut(strings.ReplaceAll(written, "\t", " "), " #")
	value = strings.Trim(written[:len(value)], blanks)
	switch {
	case hasComment && !forShell:
		return "", errors.New("a shell would take the # for a comment, and systemd and Docker for part of the value" + advice)
	case strings.Contains(value, `\`):
		return "", errors.New("a shell and systemd would drop the backslash, and Docker would keep it" + advice)
	case forShell && strings.ContainsAny(value, blanks+`'";`), strings.Contains(value, "; export "):
		return "", errors.New("a shell would not take all that follows the = as it stands" + advice)
	}
	return value, nil
}

// takeQuoted reads quoted pieces that adjoin, as a shell does, and then the rest of their last line.
func (f *envFile) takeQuoted() (string, error) {
	var value strings.Builder
	var quote byte
	for i := 0; i < len(f.rest); i++ {
		c := f.rest[i]
		switch {
		case c == '\\' && (quote == '"' && strings.IndexByte("\"\\$`\n", f.rest[i+1]) >= 0 || quote == 0 && f.rest[i+1] == '\''):
			if i++; f.rest[i] != '\n' {
				value.WriteByte(f.rest[i])
			}
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			value.WriteByte(c)
		case c == '\'' || c == '"':
			quote = c
		default:
			f.rest = f.rest[i:]
			if after := strings.TrimLeft(f.takeLine(), blanks); after != "" && (after[0] != '#' || c == '#') {
				return "", errors.New("text follows the closing quote")
			}
			return value.String(), nil
		}
	}
	return "", errors.New("the quote is never closed")
}
