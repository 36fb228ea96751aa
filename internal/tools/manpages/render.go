package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"guard/cmd"
)

func render(command *cobra.Command) string {
	p := newPage(pageName(command), 1, command.Root().Version, strings.ToLower(command.Short[:1])+command.Short[1:])
	p.section("SYNOPSIS")
	p.WriteString(syntax(cmd.Synopsis(command)) + "\n")
	p.section("DESCRIPTION")
	p.paragraphs(command.Short + ".\n\n" + command.Long)
	p.section("EXAMPLES")
	p.examples(command.Example)
	p.commands(command)
	p.options(command)
	p.reference(command)
	return p.String()
}

func (p *page) commands(parent *cobra.Command) {
	if !parent.HasSubCommands() {
		return
	}
	p.section("COMMANDS")
	for _, group := range parent.Groups() {
		p.subsection(group.Title)
		for _, command := range documented(parent) {
			if command.GroupID == group.ID {
				p.list(entry{pageName(command) + "(1)", command.Short + "."})
			}
		}
	}
}

func (p *page) options(command *cobra.Command) {
	p.section("OPTIONS")
	for _, section := range cmd.FlagSections(command) {
		p.subsection(section.Name())
		section.VisitAll(func(flag *pflag.Flag) {
			term := "--" + flag.Name
			if flag.Shorthand != "" {
				term = "-" + flag.Shorthand + ", " + term
			}
			placeholder, usage := pflag.UnquoteUsage(flag)
			p.list(entry{strings.TrimSpace(term + " " + placeholder), usage + "."})
		})
	}
}

// reference adds what --help leaves out.
func (p *page) reference(command *cobra.Command) {
	isRoot := !command.HasParent()
	runsCommands := command.Name() == "run" || command.Name() == "schedule"
	if isRoot || runsCommands {
		p.section("VALUES")
		p.list(values...)
	}

	p.section("EXIT STATUS")
	if isRoot || command.Name() == "run" {
		p.paragraphs("When the command ran, the status is its own; if a signal killed it, guard dies of the same signal. Otherwise:")
		p.names(runStatuses...)
		if isRoot {
			p.names(queryStatus)
		}
	} else {
		p.paragraphs("Unless the description says otherwise: 0 on success, 1 if a key or job that was named does not exist, " +
			"and 125 for bad usage or an unusable store.")
	}

	p.section("ENVIRONMENT")
	p.names(variables...)
	if runsCommands {
		p.subsection("Set for the command and its hooks")
		p.names(commandVariables...)
		p.subsection("Set for hooks")
		p.names(hookVariables...)
	}

	if isRoot {
		p.section("FILES")
		p.names(files...)
	}
	p.section("SEE ALSO")
	if isRoot {
		p.paragraphs("guard.toml(5), flock(1), timeout(1), at(1), crontab(5)")
	} else {
		p.paragraphs(strings.Join(relatives(command), ", "))
	}
}

// relatives are guard's own page, and those of the other commands in the same group.
func relatives(command *cobra.Command) (pages []string) {
	for _, other := range documented(command.Root()) {
		if other != command && (other.GroupID == command.GroupID || !other.HasParent()) {
			pages = append(pages, pageName(other)+"(1)")
		}
	}
	return append(pages, settingsPage+"(5)")
}
