package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"guard/internal/inspect"
	"guard/internal/queue"
	"guard/internal/settings"
)

// targets are the arguments of logs, wait and cancel: each is the id of a job or a run if there is one, and otherwise a key.
type targets struct {
	// keys are those of --key, which are never taken for ids.
	keys []string
}

func (t *targets) option() settings.Option {
	return settings.List("key,k", &t.keys, settings.Kind[string]{Placeholder: "KEY", Example: "backup", Parse: settings.ParseKey}, "A target that is a key, even if it looks like an id")
}

// resolve gives the targets in order, and an error for each word that it leaves out. Whether a key exists is for its user to find out.
func (t *targets) resolve(ctx context.Context, jobs queue.Queue, args []string) (found []inspect.Target, errs []error) {
	for _, word := range args {
		work, err := jobs.FindID(ctx, word)
		key, notAKey := settings.ParseKey(word)
		switch {
		case err == nil:
			found = append(found, inspect.Target{Work: &work})
		case !errors.Is(err, queue.ErrNoJob):
			errs = append(errs, err)
		case notAKey != nil:
			errs = append(errs, unknownTarget(word))
		default:
			found = append(found, inspect.Target{Key: key})
		}
	}
	for _, key := range t.keys {
		found = append(found, inspect.Target{Key: key})
	}
	return found, errs
}

// count checks how many targets a command was given. A most below zero is no bound.
func (t *targets) count(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		return takes(least, most)(command, slices.Concat(t.keys, args))
	}
}

func (a *app) targetsIn(jobs queue.Queue) inspect.Targets {
	return inspect.Targets{Queue: jobs, Unknown: func(key string) error {
		if a.overview(jobs).Knows(context.Background(), key) {
			return nil
		}
		return unknownTarget(key)
	}}
}

func unknownTarget(word string) error {
	return fmt.Errorf("%w, run or key: %q; guard jobs --all lists the ids of jobs, and guard status the keys", queue.ErrNoJob, settings.Shorten(word))
}
