package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"guard/cmd"
)

func TestTheReferenceNamesEveryCommandAndFlag(t *testing.T) {
	t.Parallel()
	reference := readManualPage(t, "docs/reference.md").prose
	for _, command := range cmd.Tree().Commands() {
		if !command.IsAvailableCommand() {
			continue
		}
		if !strings.Contains(reference, "| `guard "+command.Name()+" ") {
			t.Errorf("the reference has no row for guard %s", command.Name())
		}
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !strings.Contains(reference, "--"+flag.Name) {
				t.Errorf("the reference does not name --%s of guard %s", flag.Name, command.Name())
			}
		})
	}
}

func TestTheReferenceNamesEveryVariableFieldAndMetric(t *testing.T) {
	t.Parallel()
	words := regexp.MustCompile(`\w+`).FindAllString(strings.Join(codeSpan.FindAllString(readManualPage(t, "docs/reference.md").prose, -1), " "), -1)
	for _, kind := range []struct{ dir, pattern string }{
		{"internal/guard", `"(GUARD_[A-Z_]+)`},
		{"internal/settings", `"(GUARD_[A-Z_]+)`},
		{"internal/report", `json:"(\w+)`},
		{"internal/report", `"(guard_\w+)`},
	} {
		paths, err := filepath.Glob(filepath.Join(repoRoot, kind.dir, "*.go"))
		must(t, err)
		var source []byte
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			file, err := os.ReadFile(path)
			must(t, err)
			source = append(source, file...)
		}
		names := regexp.MustCompile(kind.pattern).FindAllStringSubmatch(string(source), -1)
		if len(names) == 0 {
			t.Errorf("nothing in %s matches %s", kind.dir, kind.pattern)
		}
		for _, name := range names {
			if !slices.Contains(words, name[1]) {
				t.Errorf("the reference does not name %s", name[1])
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	t.Parallel()
	pages := readManual(t)
	for _, page := range pages[1:] {
		if !strings.Contains(pages[0].prose, "]("+page.name+") |") {
			t.Errorf("the README's table lacks %s", page.name)
		}
	}
}
