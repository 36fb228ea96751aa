package cmd

import (
	"fmt"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"guard/internal/report"
	"guard/internal/rules"
	"guard/internal/settings"
)

func (a *app) configCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "config [KEY]",
		Short: "Check the settings files, or show a key's settings",
		Long: `The files are /etc/guard/config.toml and ~/.config/guard/config.toml, and conf.d/*.toml beside each. They
hold the long flags of run and schedule, under [defaults], [keys.NAME] or [keys."PATTERN*"]; see guard.toml(5).

With no key, lists the configured keys, or else every mistake, with status 125. With a key, prints each of its
settings and where it came from. Of a URL, only the host is shown. A file that --config names may belong to anyone.`,
		Example: `  guard config
  guard config backup
  guard config --config ./new.toml`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.checkFiles()
			}
			return a.describeKey(args[0])
		},
	}
}

func (a *app) checkFiles() error {
	mistakes := a.settings.Mistakes()
	for _, mistake := range mistakes {
		report.Say(mistake.Error())
	}
	if len(mistakes) > 0 {
		return exit{status: rules.StatusFault}
	}
	for _, path := range a.settings.Skipped() {
		report.Say(path + " is not read, as its name does not end in .toml")
	}
	files, keys := a.settings.Places(), a.settings.Keys()
	switch {
	case files == "":
		report.Say("no settings file is in use; see guard config --help")
	case len(keys) == 0:
		report.Say("no key is configured in " + files)
	}
	return printSettings(keys)
}

func (a *app) describeKey(argument string) error {
	key, err := settings.ParseKey(argument)
	if err != nil {
		return settings.BadValue("key", argument, err, "backup")
	}
	if err := a.settings.Load(); err != nil {
		return err
	}
	lines, err := a.settings.Describe(key)
	if err != nil {
		return err
	}
	if len(lines) == 0 {
		report.Say(fmt.Sprintf("nothing is set for key %q", settings.Shorten(key)))
	}
	return printSettings(lines)
}

// printSettings lines up the sources, but for those of very long settings.
func printSettings(lines []settings.Setting) error {
	const maxWidth = 48
	width := 0
	for _, line := range lines {
		if length := utf8.RuneCountInString(line.Text); length <= maxWidth {
			width = max(width, length)
		}
	}
	for _, line := range lines {
		if err := report.Line(fmt.Sprintf("%-*s  # %s", width, line.Text, line.Source)); err != nil {
			return err
		}
	}
	return nil
}
