package proc

import (
	"errors"
	"os/exec"
	"strings"
)

// MisreadsRedirection reports whether a script has bash's "&>", and /bin/sh would put the command in the background for it.
func MisreadsRedirection(script string) bool {
	return hasBashRedirection(script) && !shellKnowsBashRedirection()
}

// hasBashRedirection looks for "&>" outside quotes.
func hasBashRedirection(script string) bool {
	var quote byte
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case c == '\\' && quote != '\'':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case strings.HasPrefix(script[i:], "&&"):
			i++
		case strings.HasPrefix(script[i:], "&>"):
			return true
		}
	}
	return false
}

// shellKnowsBashRedirection asks /bin/sh, which may be dash, bash or busybox. $! is set only by a background command.
func shellKnowsBashRedirection() bool {
	_, wentToBackground := errors.AsType[*exec.ExitError](exec.Command(shell, "-c", `: &>/dev/null; wait; test -z "$!"`).Run())
	return !wentToBackground
}
