package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// manualPage is a Markdown file, cut into its fenced blocks and the rest.
type manualPage struct {
	name   string
	blocks []fencedBlock
	prose  string
	// anchors are the headings, as links spell them.
	anchors []string
}

type fencedBlock struct {
	heading, language, text string
	// line is the number of the first line of text.
	line int
}

func readManualPage(t *testing.T, name string) manualPage {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(repoRoot, name))
	must(t, err)
	page := manualPage{name: name}
	var heading, indent string
	var open *fencedBlock
	for i, line := range strings.Split(string(data), "\n") {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && open == nil:
			open = &fencedBlock{heading: heading, language: language, line: i + 2}
			indent, _, _ = strings.Cut(line, "`")
		case isFence:
			page.blocks, open = append(page.blocks, *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent) + "\n"
		case strings.HasPrefix(line, "#"):
			heading = strings.TrimLeft(line, "# ")
			page.anchors = append(page.anchors, anchorOf(heading))
		default:
			page.prose += line + "\n"
		}
	}
	if open != nil {
		t.Fatalf("%s:%d: the block is not closed", name, open.line)
	}
	return page
}

var punctuation = regexp.MustCompile(`[^\w -]`)

// anchorOf spells a heading as GitHub does in a link.
func anchorOf(heading string) string {
	return strings.ToLower(strings.ReplaceAll(punctuation.ReplaceAllString(heading, ""), " ", "-"))
}

// readManual reads the README and every page under docs.
func readManual(t *testing.T) []manualPage {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(repoRoot, "docs", "*.md"))
	must(t, err)
	pages := []manualPage{readManualPage(t, "README.md")}
	for _, path := range paths {
		pages = append(pages, readManualPage(t, "docs/"+filepath.Base(path)))
	}
	return pages
}
