package main

import (
	"fmt"
	"regexp"
	"strings"
)

// page is a man page in roff. It is written directly, since cobra/doc cannot group flags,
// and goes through Markdown, which would read a shell example's punctuation as markup.
type page struct{ strings.Builder }

// entry is an item of a list.
type entry struct{ term, meaning string }

// Left alone, these become typographic marks, which a shell would not take when pasted.
var escaper = strings.NewReplacer(`\`, `\e`, `-`, `\-`, `'`, `\(aq`, `"`, `\(dq`, "`", `\(ga`, `~`, `\(ti`, `^`, `\(ha`)

var (
	placeholders   = regexp.MustCompile(`\b[A-Z]+\b`)
	literals       = regexp.MustCompile(`\B--[a-z][a-z-]*|\bGUARD_[A-Z_]+|\b[a-z.-]+\(\d\)`)
	requestAtStart = regexp.MustCompile(`(?m)^\.`)
)

func escape(text string) string {
	return requestAtStart.ReplaceAllLiteralString(escaper.Replace(text), `\&.`)
}

// styled sets the matches in one font, and the rest in another.
func styled(text string, pattern *regexp.Regexp, matchFont, restFont string) string {
	var out strings.Builder
	end := 0
	for _, match := range pattern.FindAllStringIndex(text, -1) {
		out.WriteString(escape(text[end:match[0]]) + matchFont + escape(text[match[0]:match[1]]) + restFont)
		end = match[1]
	}
	return out.String() + escape(text[end:])
}

// syntax is bold where it is typed as it stands, and italic where the reader fills it in.
func syntax(text string) string { return `\fB` + styled(text, placeholders, `\fI`, `\fB`) + `\fR` }

// prose picks out flags, variables and other pages.
func prose(text string) string { return styled(text, literals, `\fB`, `\fR`) }

func newPage(name string, section int, version, summary string) *page {
	p := &page{}
	release, _, _ := strings.Cut(version, " ")
	// make uninstall knows guard's pages by the manual's name.
	fmt.Fprintf(p, ".TH %s %d \"\" \"guard %s\" \"Guard Manual\"\n", strings.ToUpper(name), section, release)
	// No hyphenation or justification, which would break flags in two.
	p.WriteString(".nr HY 0\n.nh\n.ad l\n")
	p.section("NAME")
	fmt.Fprintf(p, "%s \\- %s\n", name, escape(summary))
	return p
}

func (p *page) section(title string) { fmt.Fprintf(p, ".SH %s\n", title) }

func (p *page) subsection(title string) { fmt.Fprintf(p, ".SS %s\n", escape(title)) }

func (p *page) paragraphs(text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		p.WriteString(".PP\n")
		// As in --help, a paragraph with indented lines is laid out by hand.
		if strings.Contains("\n"+paragraph, "\n ") {
			p.examples(paragraph)
		} else {
			p.WriteString(prose(paragraph) + "\n")
		}
	}
}

func (p *page) list(entries ...entry) {
	for _, e := range entries {
		fmt.Fprintf(p, ".TP\n%s\n%s\n", syntax(e.term), prose(e.meaning))
	}
}

// names is a list whose terms are all literal, whatever their case.
func (p *page) names(entries ...entry) {
	for _, e := range entries {
		fmt.Fprintf(p, ".TP\n\\fB%s\\fR\n%s\n", escape(e.term), prose(e.meaning))
	}
}

func (p *page) examples(text string) {
	p.WriteString(".EX\n")
	for line := range strings.SplitSeq(text, "\n") {
		p.WriteString(escape(strings.TrimPrefix(line, "  ")) + "\n")
	}
	p.WriteString(".EE\n")
}
