package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"guard/internal/guard"
	"guard/internal/inspect"
	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
	"guard/internal/state"
)

// app is what the commands share.
type app struct {
	settings *settings.Settings
	signals  *proc.Signals
	// byName is set if the only argument of run or schedule is a key.
	byName bool
	// summary is how the call ended. It goes to result, unless resultPath is empty or could not be opened.
	summary    guard.Summary
	result     *report.ResultFile
	resultPath string
}

func (a *app) listen() *proc.Signals {
	if a.signals == nil {
		a.signals = proc.Listen()
	}
	return a.signals
}

// surroundings are what a call takes from this process.
func (a *app) surroundings(spec guard.Spec, store state.Store) guard.Surroundings {
	s := guard.Surroundings{Store: store, Progress: report.NewProgress(spec, nil), Signals: a.listen(), Environ: os.Environ(), Exempt: queue.IsServing}
	s.Fallback, s.FallbackNote = a.settings.Fallback()
	return s
}

// configure comes before every command. It reads the settings files, and fills in what the flags left open.
func (a *app) configure(command *cobra.Command, args []string) error {
	flags := command.Flags()
	if err := rejectRepeats(flags); err != nil {
		return err
	}
	switch command.Name() {
	case "guard", "help", "completion", cobra.ShellCompRequestCmd:
		return nil
	case "config":
		a.settings.IsCandidate = flags.Changed("config")
		return nil
	case "worker":
		// The background worker serves the directory that it was started for, whatever the files say by now.
		if flags.Changed("background") {
			a.settings.IgnoreFiles()
		}
	case "check", "wait":
		return cmp.Or(a.settings.Load(), a.settings.CheckStateDir())
	case "run", "schedule", "acquire", "release":
		if err := a.configureCall(flags, args); err != nil {
			return err
		}
		return a.openResult(a.settings.Result)
	}
	return a.settings.Load()
}

func (a *app) configureCall(flags *pflag.FlagSet, args []string) (err error) {
	if err := a.settings.Load(); err != nil {
		return err
	}
	if a.byName, err = a.namesKey(flags, args); err != nil {
		return err
	} else if a.byName {
		if err := flags.Set("key", args[0]); err != nil {
			return err
		}
		args = nil
	}
	configured, err := a.settings.Configure(settings.Invocation{
		Key: strings.TrimSpace(lastGiven(flags, "key")), Args: args,
		Has: func(name string) bool { return flags.Lookup(name) != nil }, Given: flags.Changed,
	})
	// From here on, a setting counts as its flag would.
	for _, name := range configured {
		flags.Lookup(name).Changed = true
	}
	return err
}

// spec is the call that the flags and arguments of run or schedule describe.
func (a *app) spec(command *cobra.Command, args []string) (guard.Spec, error) {
	if a.byName {
		args = nil
	}
	spec, err := a.settings.Spec(args)
	if errors.Is(err, settings.ErrNoCommand) {
		return spec, fmt.Errorf("%w; usage: guard %s", err, command.Use)
	} else if err != nil {
		return spec, err
	}
	return spec, cmp.Or(rejectUnquotedValue(command, args), a.rejectSwitchValue(command, spec.Key, args), rejectQuotaWithoutKey(spec), rejectBashRedirection(spec),
		rejectPipeArgument(spec, a.settings.Defer || command.Name() == "schedule"))
}

// work is what a command does with its store.
type work func(ctx context.Context, jobs queue.Queue, args []string) error

// onStore opens the store for a command's work.
func (a *app) onStore(do work) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		jobs, err := queue.Open(a.settings.Backend(), report.Warn)
		if err != nil {
			return err
		}
		return do(command.Context(), jobs, args)
	}
}

// onSelection makes work of something to do with the keys that the first argument names. With no argument, those are all keys.
func (a *app) onSelection(do func(context.Context, inspect.Selection) error) work {
	return func(ctx context.Context, jobs queue.Queue, args []string) error {
		overview := a.overview(jobs)
		if len(args) == 0 {
			return do(ctx, inspect.Selection{Overview: overview})
		}
		return onKey(func(ctx context.Context, _ keys.Keys, key string) error {
			selection, err := inspect.Select(ctx, overview, key)
			if err != nil {
				return err
			}
			return do(ctx, selection)
		})(ctx, jobs, args)
	}
}

// onKey makes work of something to do with the key that is a command's first argument.
func onKey(do func(ctx context.Context, store keys.Keys, key string) error) work {
	return func(ctx context.Context, jobs queue.Queue, args []string) error {
		key, err := settings.ParseKey(args[0])
		if err != nil {
			return settings.BadValue("key", args[0], err, "backup")
		}
		if err = do(ctx, jobs.Keys(), key); errors.Is(err, keys.ErrNoKey) {
			return fmt.Errorf("%w: %q; guard status lists the keys", err, settings.Shorten(key))
		}
		return err
	}
}
