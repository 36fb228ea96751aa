package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"guard/internal/settings"
)

const settingsPage = "guard.toml"

const settingsDescription = `guard reads /etc/guard/config.toml and ~/.config/guard/config.toml, which are TOML. ` +
	`--config or GUARD_CONFIG names a file to read in place of both, and an empty GUARD_CONFIG reads none.

Each setting is a long flag of guard-run(1) or guard-schedule(1), with the same spellings. Numbers and booleans may be bare. ` +
	`A flag that may be repeated takes a list, and an empty list turns any setting off. A setting that the command at hand has no flag for is left out.

Nothing is expanded but {key} in a ping, and a leading ~/ in a path or in the first word of a command. A path must be absolute.

A job keeps the settings that it was scheduled with.`

var settingsTables = []entry{
	{"Before any heading", "The store: redis or state-dir, and also lease and on-store-error. Flags and variables outrank these."},
	{"[defaults]", "For every call."},
	{`[keys."PATTERN"]`, "For each key that fits the pattern, in which * is any text."},
	{"[keys.KEY]", "For that key. A key with anything but ASCII letters, digits, - and _ needs quotes."},
}

const settingsPrecedence = `For each setting, a flag outranks the key's own table, then the patterns from the longest to the shortest, then the defaults. ` +
	`Between two tables of one rank, the user's file outranks the system's. A list replaces a list, and --log=false turns log off.

A key named by and-key has the rules of its own tables, and none of their other settings.`

const settingsMistakes = `A mistake is exit status 125, with the file and the line or table. One inside a key's table stops only the keys that use it. ` +
	`guard-config(1) lists them all.

A file is refused if it is over 1 MiB, or if anyone but its reader and root could change it.`

var settingsNotes = map[string]string{
	settings.ScriptOption: "What to run if the call names no command: a string, which is run as by -c, or a list of words",
	"and-key":             "Further keys, judged and charged in the same step",
}

func renderSettings(root *cobra.Command, example string) string {
	p := newPage(settingsPage, 5, root.Version, "settings for guard's keys and commands")
	p.section("DESCRIPTION")
	p.paragraphs(settingsDescription)
	p.section("TABLES")
	p.names(settingsTables...)
	p.section("PRECEDENCE")
	p.paragraphs(settingsPrecedence)
	p.section("SETTINGS")
	p.settings()
	p.section("DIAGNOSTICS")
	p.paragraphs(settingsMistakes)
	p.section("EXAMPLES")
	p.examples(strings.TrimSpace(example))
	p.section("SEE ALSO")
	p.paragraphs("guard(1), guard-config(1), guard-run(1), guard-schedule(1)")
	return p.String()
}

func (p *page) settings() {
	var groups []string
	entries := map[string][]entry{}
	for _, option := range settings.New().Options() {
		if option.Name == "key" || option.Name == "config" {
			continue
		}
		if entries[option.Group] == nil {
			groups = append(groups, option.Group)
		}
		term, meaning := option.Name+" = "+cmp.Or(option.Placeholder, "true|false"), cmp.Or(settingsNotes[option.Name], option.Help)
		entries[option.Group] = append(entries[option.Group], entry{term, meaning + "."})
	}
	for _, group := range groups {
		p.subsection(group)
		p.list(entries[group]...)
	}
}
