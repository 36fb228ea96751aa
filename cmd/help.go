package cmd

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const helpWidth = 100

// commonFlags are those that --help lists for a command with too many for one screen.
// Any other command lists all its own flags, and leaves out only those of the store.
func commonFlags(command string) []string {
	switch command {
	case "run":
		return []string{
			"key", "concurrency", "cooldown", "once-per", "limit", "wait", "skip-on", "quiet",
			"command", "timeout", "retry", "log", "output-on-failure", "alert", "dry-run",
		}
	case "schedule":
		return []string{"in", "at", "after", "replace", "expire", "key", "concurrency", "limit", "command", "timeout", "retry", "alert"}
	case "acquire":
		return []string{"key", "concurrency", "cooldown", "once-per", "limit", "wait", "quiet", "pid", "owner", "for"}
	}
	return nil
}

// printShortHelp answers --help. It and printFullHelp replace cobra's templates, which would cost every call start-up time.
func printShortHelp(out io.Writer, command *cobra.Command) {
	own := command.LocalNonPersistentFlags()
	names := commonFlags(command.Name())
	if names == nil {
		own.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	}
	shown := newSection("Flags")
	for _, name := range names {
		if flag := own.Lookup(name); len(flag.Annotations[groupAnnotation]) > 0 {
			shown.AddFlag(flag)
		}
	}
	last := "\nFor all flags, see: guard help " + command.Name() + "\n"
	if !command.HasParent() {
		last = "\nguard COMMAND --help shows a command's main flags, and guard help COMMAND shows them all.\n"
	}
	_, _ = io.WriteString(out, helpText(command, shown)+last)
}

// printFullHelp answers guard help.
func printFullHelp(out io.Writer, command *cobra.Command) {
	_, _ = io.WriteString(out, helpText(command, FlagSections(command)...))
}

func helpText(command *cobra.Command, sections ...*pflag.FlagSet) string {
	var help strings.Builder
	fmt.Fprintf(&help, "%s.\n", command.Short)
	if command.Example != "" {
		fmt.Fprintf(&help, "\nExamples:\n%s\n", command.Example)
	}
	fmt.Fprintf(&help, "\nUsage:\n  %s\n\n%s\n", Synopsis(command), wrap(command.Long))
	for _, group := range command.Groups() {
		fmt.Fprintf(&help, "\n%s:\n", group.Title)
		for _, sub := range command.Commands() {
			if sub.GroupID == group.ID && !sub.Hidden {
				fmt.Fprintf(&help, "  %-12s%s\n", sub.Name(), sub.Short)
			}
		}
	}
	for _, section := range sections {
		if section.HasAvailableFlags() {
			fmt.Fprintf(&help, "\n%s:\n%s", section.Name(), section.FlagUsagesWrapped(helpWidth))
		}
	}
	return help.String()
}

// newSection is a set of flags that are listed under a title, in the order in which they are added.
func newSection(title string) *pflag.FlagSet {
	section := pflag.NewFlagSet(title, pflag.ContinueOnError)
	section.SortFlags = false
	return section
}

// Synopsis is how a command is called.
func Synopsis(command *cobra.Command) string {
	if !command.HasParent() {
		return "guard COMMAND [flags]"
	}
	return "guard " + command.Use
}

// wrap refills each paragraph, except one with indented lines, which is laid out by hand.
func wrap(prose string) string {
	paragraphs := strings.Split(prose, "\n\n")
	for i, paragraph := range paragraphs {
		if strings.Contains("\n"+paragraph, "\n ") {
			continue
		}
		var lines []string
		for word := range strings.FieldsSeq(paragraph) {
			if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < helpWidth {
				lines[last] += " " + word
			} else {
				lines = append(lines, word)
			}
		}
		paragraphs[i] = strings.Join(lines, "\n")
	}
	return strings.Join(paragraphs, "\n\n")
}

// FlagSections returns a command's flags as its full help and its man page list them: a set for each heading, named by it.
func FlagSections(command *cobra.Command) (sections []*pflag.FlagSet) {
	command.InitDefaultHelpFlag()
	command.Flags().Lookup("help").Usage = "Print this help"
	add := func(title string, flag *pflag.Flag) {
		i := slices.IndexFunc(sections, func(section *pflag.FlagSet) bool { return section.Name() == title })
		if i < 0 {
			i, sections = len(sections), append(sections, newSection(title))
		}
		sections[i].AddFlag(flag)
	}
	var ungrouped []*pflag.Flag
	for _, set := range []*pflag.FlagSet{command.LocalFlags(), command.InheritedFlags()} {
		set.VisitAll(func(flag *pflag.Flag) {
			switch title := flag.Annotations[groupAnnotation]; {
			case flag.Hidden:
			case len(title) > 0:
				add(title[0], flag)
			default:
				ungrouped = append(ungrouped, flag)
			}
		})
	}
	for _, flag := range ungrouped {
		add("Other", flag)
	}
	return sections
}

// helpCommand takes the place of cobra's, which answers an unknown topic with success.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "help [COMMAND]",
		Short:  "Show a command's help, with all its flags",
		Hidden: true,
		Args:   takes(0, 1),
		ValidArgsFunction: func(help *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
			for _, command := range help.Root().Commands() {
				if len(args) == 0 && command.IsAvailableCommand() && strings.HasPrefix(command.Name(), prefix) {
					names = append(names, command.Name())
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(help *cobra.Command, args []string) error {
			topic, rest, _ := help.Root().Find(args)
			if len(rest) > 0 {
				return rejectUnknownCommand(help.Root(), rest)
			}
			printFullHelp(os.Stdout, topic)
			return nil
		},
	}
}
