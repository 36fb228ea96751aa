package cmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const helpWidth = 100

// printHelp takes the place of cobra's templates, which would cost every call start-up time.
func printHelp(out io.Writer, command *cobra.Command) {
	var help strings.Builder
	fmt.Fprintf(&help, "%s.\n", command.Short)
	if command.Example != "" {
		fmt.Fprintf(&help, "\nExamples:\n%s\n", command.Example)
	}
	usage := "COMMAND [flags]"
	if command.HasParent() {
		usage = command.Use
	}
	fmt.Fprintf(&help, "\nUsage:\n  guard %s\n\n%s\n", usage, command.Long)
	for _, group := range command.Groups() {
		fmt.Fprintf(&help, "\n%s:\n", group.Title)
		for _, sub := range command.Commands() {
			if sub.GroupID == group.ID && !sub.Hidden {
				fmt.Fprintf(&help, "  %-12s%s\n", sub.Name(), sub.Short)
			}
		}
	}
	titles, groups := groupFlags(command)
	for _, title := range titles {
		fmt.Fprintf(&help, "\n%s:\n%s", title, groups[title].FlagUsagesWrapped(helpWidth))
	}
	_, _ = io.WriteString(out, help.String())
}

func groupFlags(command *cobra.Command) (titles []string, groups map[string]*pflag.FlagSet) {
	groups = map[string]*pflag.FlagSet{}
	add := func(title string, flag *pflag.Flag) {
		if groups[title] == nil {
			titles, groups[title] = append(titles, title), pflag.NewFlagSet(title, pflag.ContinueOnError)
			groups[title].SortFlags = false
		}
		groups[title].AddFlag(flag)
	}
	var ungrouped []*pflag.Flag
	for _, set := range []*pflag.FlagSet{command.LocalFlags(), command.InheritedFlags()} {
		set.VisitAll(func(flag *pflag.Flag) {
			if title := flag.Annotations[groupAnnotation]; len(title) > 0 {
				add(title[0], flag)
			} else {
				ungrouped = append(ungrouped, flag)
			}
		})
	}
	for _, flag := range ungrouped {
		add("Other", flag)
	}
	return titles, groups
}
