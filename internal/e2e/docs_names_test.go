package e2e

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"guard/cmd"
)

var (
	codeSpan = regexp.MustCompile("`([^`]+)`")
	// guardCall finds the word guard where a shell would run it, and not in a comment's prose or a path.
	guardCall = regexp.MustCompile(`(?:^ *|\$ |[|;&(] *|\b(?:exec|do|then|nohup|sudo) |[*\d] |@\w+ |-- |-S |=\S* |/bin/)guard +`)
	shellWord = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
	flagWord  = regexp.MustCompile(`^\[?(?:--([a-z][a-z-]*)|-([a-zA-Z]))`)
)

func TestDocsNameOnlyRealCommandsAndFlags(t *testing.T) {
	t.Parallel()
	root := cmd.Tree()
	root.InitDefaultHelpCmd()
	commands := append(root.Commands(), root)
	calls := 0
	for _, page := range readManual(t) {
		var code []string
		for _, span := range codeSpan.FindAllStringSubmatch(page.prose, -1) {
			code = append(code, strings.ReplaceAll(span[1], "\n", " "))
			// A span that starts with a long flag is about guard, whichever command it may be.
			if word := strings.Fields(span[1] + " x")[0]; strings.HasPrefix(word, "--") && flagWord.MatchString(word) &&
				!slices.ContainsFunc(commands, func(c *cobra.Command) bool { return flagNamedBy(c, word) != nil }) {
				t.Errorf("%s: no command has the flag in `%s`", page.name, span[1])
			}
		}
		for _, shown := range shownCommands(page) {
			code = append(code, strings.ReplaceAll(shown.command, "\\\n", ""))
		}
		for _, block := range page.blocks {
			if slices.Contains([]string{"sh", "bash", "crontab", "cron", "ini"}, block.language) {
				code = append(code, strings.Split(strings.ReplaceAll(block.text, "\\\n", ""), "\n")...)
			}
		}
		for _, line := range code {
			for _, call := range guardCall.FindAllStringIndex(line, -1) {
				calls++
				if word := unknownWord(root, shellWord.FindAllString(line[call[1]:], -1)); word != "" {
					t.Errorf("%s: guard does not know %s in: %s", page.name, word, line)
				}
			}
		}
	}
	if calls == 0 {
		t.Error("no call of guard was found")
	}
}

// unknownWord returns the first command or flag of a call that does not exist.
func unknownWord(root *cobra.Command, words []string) string {
	command := root
	for i := 0; i < len(words); i++ {
		word := words[i]
		switch {
		case flagWord.MatchString(word):
			flag := flagNamedBy(command, word)
			if flag == nil {
				return word
			}
			if flag.NoOptDefVal == "" && !strings.Contains(word, "=") {
				i++
			}
		case command == root && word[0] >= 'a' && word[0] <= 'z':
			at := slices.IndexFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == strings.TrimRight(word, ");") })
			if at < 0 {
				return word
			}
			command = root.Commands()[at]
		case command == root, command.Name() == "run", command.Name() == "schedule", strings.ContainsAny(word, "|;&>#"):
			// What follows is another program's.
			return ""
		}
		if strings.HasSuffix(word, ")") || strings.HasSuffix(word, ";") {
			break
		}
	}
	return ""
}

func flagNamedBy(command *cobra.Command, word string) *pflag.Flag {
	command.InitDefaultHelpFlag()
	name := flagWord.FindStringSubmatch(word)
	if name[1] != "" {
		return command.Flag(name[1])
	}
	return command.Flags().ShorthandLookup(name[2])
}

func TestDocsLinkOnlyToRealPagesAndHeadings(t *testing.T) {
	t.Parallel()
	for _, page := range readManual(t) {
		for _, link := range regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`).FindAllStringSubmatch(page.prose, -1) {
			if strings.HasPrefix(link[1], "https://") {
				continue
			}
			target := page
			if link[1] != "" {
				target = readManualPage(t, path.Join(path.Dir(page.name), link[1]))
			}
			if link[2] != "" && !slices.Contains(target.anchors, link[2]) {
				t.Errorf("%s links to %s#%s, which has no such heading", page.name, target.name, link[2])
			}
		}
	}
}
