package e2e

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// shownCommand is a "$ " line of a console block, with the output under it.
type shownCommand struct {
	place, command, output string
}

func shownCommands(page manualPage) (commands []shownCommand) {
	for _, block := range page.blocks {
		if block.language != "console" {
			continue
		}
		for i, line := range strings.Split(block.text, "\n") {
			command, isCommand := strings.CutPrefix(line, "$ ")
			if isCommand || i == 0 {
				commands = append(commands, shownCommand{place: fmt.Sprintf("%s:%d", page.name, block.line+i), command: command})
			} else if last := &commands[len(commands)-1]; strings.HasSuffix(last.command, `\`) {
				last.command += "\n" + strings.TrimPrefix(line, "> ")
			} else {
				last.output += line + "\n"
			}
		}
	}
	return commands
}

// leavesSandbox matches examples that must not be run by a test.
var leavesSandbox = regexp.MustCompile(`://|\b(sudo|ssh|curl|crontab|systemctl|install)\b|/(var|etc|usr/local)/`)

func TestDocsShowWhatGuardPrints(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, page := range readManual(t) {
		commands := shownCommands(page)
		if len(commands) == 0 {
			continue
		}
		t.Run(page.name, func(t *testing.T) {
			t.Parallel()
			for _, shown := range commands {
				if leavesSandbox.MatchString(shown.command) {
					t.Fatalf("%s reaches outside the test, so it belongs in an sh block: %s", shown.place, shown.command)
				}
			}
			// Pages wait with sleep, as a reader would, and a stalled machine can outlast that. A wrong page fails every time.
			var mismatches []string
			for range 3 {
				if mismatches = replayPage(t, page, commands); len(mismatches) == 0 {
					return
				}
			}
			t.Error(strings.Join(mismatches, "\n"))
		})
	}
}

// readerShell is one shell in which a page's commands are typed in turn.
type readerShell struct {
	*sandbox
	keyboard io.Writer
	typed    int
	// seen is how much of the output has been compared.
	seen int
	// realIDs are the jobs seen so far, and realFor maps a page's job id to one of them.
	realIDs map[string]bool
	realFor map[string]string
}

func replayPage(t *testing.T, page manualPage, commands []shownCommand) (mismatches []string) {
	s := newSandbox(t).atMidday()
	for name, says := range map[string]string{"job.sh": "backing up", "backup.sh": "backing up", "report.sh": "report sent"} {
		s.write(name, "#!/bin/sh\necho "+says+"\n")
	}
	for _, block := range page.blocks {
		if strings.HasPrefix(block.text, "# ~/.config/guard/config.toml\n") {
			s = s.configured(block.text)
		}
	}
	screen, err := os.OpenFile(s.path(".screen"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	defer screen.Close()
	cmd := s.command("bash")
	cmd.Stdout, cmd.Stderr = screen, screen
	keyboard, err := cmd.StdinPipe()
	must(t, err)
	shell := s.launch(cmd)
	// The shell still leads its group here, so the signal reaches only what the page left in the background.
	defer func() { _ = syscall.Kill(-shell.pid(), syscall.SIGTERM) }()

	reader := readerShell{sandbox: s, keyboard: keyboard, realIDs: map[string]bool{}, realFor: map[string]string{}}
	for _, shown := range commands {
		if output := reader.enter(shown.command); !reader.agrees(shown.output, output) {
			mismatches = append(mismatches, fmt.Sprintf("%s: $ %s\n-- the page shows\n%s-- but it printed\n%s", shown.place, shown.command, shown.output, output))
		}
	}
	return mismatches
}

// enter runs a command, and returns what appeared meanwhile.
func (r *readerShell) enter(command string) string {
	for shown, real := range r.realFor {
		command = strings.ReplaceAll(command, shown, real)
	}
	r.typed++
	name := fmt.Sprint(".typed-", r.typed)
	r.write(name, command+"\n")
	// The subshell restores $? for the command.
	_, err := fmt.Fprintf(r.keyboard, "(exit ${last-0}); . %[1]s </dev/null; last=$?; : >%[1]s.done\n", r.path(name))
	must(r.t, err)
	r.untilExists(name + ".done")
	output := r.read(".screen")[r.seen:]
	r.seen += len(output)
	if r.exists("state/queue") {
		for _, job := range r.jobs() {
			r.realIDs[job.ID] = true
		}
	}
	return output
}

// agrees compares a page's output with the real one, and learns which job ids stand for which.
func (r *readerShell) agrees(shown, output string) bool {
	const idMark = "\x00"
	var ids []string
	output = regexp.MustCompile(`\w+`).ReplaceAllStringFunc(output, func(word string) string {
		if !r.realIDs[word] {
			return word
		}
		ids = append(ids, word)
		return idMark
	})
	host, _ := os.Hostname()
	output = strings.NewReplacer(r.stateDir, "/home/me/.local/state/guard", r.dir, "/home/me", `"`+host+`"`, `"db1"`).Replace(output)
	pattern := strings.ReplaceAll(regexp.QuoteMeta(withoutWhatVaries(output)), idMark, `(\w+)`)
	match := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(withoutWhatVaries(shown))
	if match == nil {
		return false
	}
	for i, id := range ids {
		r.realFor[match[i+1]] = id
	}
	return true
}

var variableParts = []struct {
	pattern *regexp.Regexp
	mask    string
}{
	{regexp.MustCompile(`(?:[A-Z][a-z]{2} )?\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z| [A-Z]{3,5}\b| ?[-+][\d:]+)?(?: \([-+][\d:]+\))?`), "TIME"},
	{regexp.MustCompile(`\b\d{10}(?:\.\d+)?\b`), "TIME"},
	{regexp.MustCompile(`pid \d+(?: on [\w.-]+)?`), "PID"},
	{regexp.MustCompile(`(pid"|"host"): ?[^,]+`), "$1"},
	// A duration after "of" or a slash is a rule, which does not vary.
	{regexp.MustCompile(`(of |/)(\d)`), "${1}_$2"},
	{regexp.MustCompile(`\b(?:[\d.]+(?:ms|[dhms]))+\b`), "SPAN"},
	{regexp.MustCompile(`(duration_seconds\{.*\}) .*`), "$1"},
	{regexp.MustCompile(`-[0-9a-f]{8}\b`), "-HASH"},
	{regexp.MustCompile(`\brun [a-z0-9]{14}\b`), "run ID"},
	{regexp.MustCompile(`/home/\w+`), "HOME"},
	{regexp.MustCompile(`PATH \(.*\)`), "PATH"},
	{regexp.MustCompile(`(/usr)?/bin/`), "/bin/"},
	{regexp.MustCompile(`[ \t]+`), " "},
	{regexp.MustCompile(` ?\n ?`), "\n"},
}

func withoutWhatVaries(output string) string {
	for _, part := range variableParts {
		output = part.pattern.ReplaceAllString(output, part.mask)
	}
	return strings.TrimSpace(output)
}
