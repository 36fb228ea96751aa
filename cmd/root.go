// Package cmd is guard's command line. Each command has a file, which parses, calls, prints and chooses the exit status.
//
// For "guard run", cobra stores the flags in settings.Settings, app.configure adds what the settings files say,
// app.run hands the resulting Spec to guard.Run, and app.end turns the error that comes back into the status.
package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"guard/internal/headroom"
	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/queue/runner"
	"guard/internal/report"
	"guard/internal/settings"

	"github.com/spf13/cobra"
)

// Main runs the command line, and returns the status to exit with.
func Main() int {
	if status, served := proc.ServeAsInit(); served {
		return status
	}
	proc.CatchStops()
	app := &app{settings: settings.New()}
	// Nearly every call is a run or a job, which should not pay for building the other commands.
	switch {
	case len(os.Args) > 1 && os.Args[1] == queue.RunnerCommand:
		proc.TakeOwnName()
		return runner.Main(runner.Runner{Signals: app.listen(), Progress: report.NewProgress})
	case len(os.Args) > 1 && os.Args[1] == "run":
		app.listen()
		root := app.root()
		root.AddCommand(app.runCommand())
		return app.end(root.Execute())
	}
	headroom.UseAllProcessors()
	return app.end(app.tree().Execute())
}

// Tree returns all the commands.
func Tree() *cobra.Command { return (&app{settings: settings.New()}).tree() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "guard",
		Short: "Run commands under locks, cooldowns and quotas, now or later",
		Long: `Guard runs a command only when its rules allow it, and can always say why it did not.
It keeps its state in files on one machine, or in Redis across many.`,
		Example: `  guard run --key backup --cooldown 60s -- ./job.sh
  guard schedule --in 20m -- ./report.sh
  guard status backup`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		Args:              rejectUnknownCommand,
		PersistentPreRunE: a.configure,
		RunE: func(command *cobra.Command, _ []string) error {
			printShortHelp(os.Stderr, command)
			return errors.New("no command was given")
		},
	}
	// Declared here, since cobra's own would also take -v.
	root.Flags().Bool("version", false, "Print the version")
	root.SetHelpFunc(func(command *cobra.Command, _ []string) { printShortHelp(os.Stdout, command) })
	root.SetFlagErrorFunc(explainFlagError)
	addFlags(root.PersistentFlags(), a.settings.StoreOptions()...)
	return root
}

func (a *app) tree() *cobra.Command {
	root := a.root()
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run", []*cobra.Command{a.runCommand(), a.scheduleCommand(), a.acquireCommand(), a.releaseCommand()}},
		{"Keys", []*cobra.Command{
			a.statusCommand(), a.historyCommand(), a.checkCommand(), a.metricsCommand(),
			a.pauseCommand(), a.resumeCommand(), a.resetCommand(), a.pruneCommand(),
		}},
		{"Jobs", []*cobra.Command{a.jobsCommand(), a.rescheduleCommand(), a.logsCommand(), a.waitCommand(), a.cancelCommand(), a.workerCommand()}},
		{"Setup", []*cobra.Command{a.configCommand(), completionCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
			a.completeValues(command)
		}
	}
	a.completeValues(root)
	root.SetHelpCommand(helpCommand())
	return root
}

func rejectUnknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	root.SuggestionsMinimumDistance = 2
	if meant := cmp.Or(commandKnownAs(args[0]), strings.Join(root.SuggestionsFor(args[0]), " or ")); meant != "" {
		return fmt.Errorf("unknown command %q; did you mean %s?", args[0], meant)
	}
	return fmt.Errorf("unknown command %q; to guard a program, write: guard run -- PROGRAM", settings.Shorten(args[0]))
}

// commandKnownAs answers the words that other tools have taught.
func commandKnownAs(word string) string {
	switch strings.ToLower(word) {
	case "version":
		return "--version"
	case "ls", "list":
		return "status (for keys) or jobs"
	case "kill", "stop":
		return "cancel"
	case "rm":
		return "cancel (for a job), reset or prune"
	case "unpause":
		return "resume"
	case "add":
		return "schedule"
	}
	return ""
}

// takes checks how many arguments a command was given. A most below zero is no bound.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; usage: guard %s", command.Use)
		case most >= 0 && len(args) > most:
			return fmt.Errorf("unexpected argument %q; usage: guard %s", settings.Shorten(args[most]), command.Use)
		}
		return nil
	}
}
