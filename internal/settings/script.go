package settings

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxScript stays under Linux's 128 KiB for one argument, which is how the shell gets a script.
const maxScript = 100_000

// ReadScript reads the script of a job that has no command. It is empty if there is none.
func ReadScript(stdin io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(stdin, maxScript+1))
	script := string(data)
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read a script from stdin: %w", err)
	case len(script) > maxScript:
		return "", errors.New("a script on stdin may have at most 100,000 bytes; for more, add: --keep-stdin sh")
	case strings.Contains(script, "\x00"):
		return "", errors.New("stdin holds a NUL byte, so it is no script; to give it to a command, add: --keep-stdin COMMAND")
	case strings.Contains(script, "\r\n"):
		return "", errors.New("the script on stdin has DOS line ends, which sh would take for part of its words; pass it through: tr -d '\\r'")
	case strings.TrimSpace(script) == "":
		return "", nil
	}
	// A byte order mark would become part of the first word.
	return strings.TrimRight(strings.TrimPrefix(script, "\ufeff"), "\n"), nil
}
