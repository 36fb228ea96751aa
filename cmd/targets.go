package cmd

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"guard/internal/keys"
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

// target is one piece of work, or else a key.
type target struct {
	work *queue.Work
	key  string
}

// isEveryKey is true of the empty key, which stands for all.
func (t target) isEveryKey() bool { return t == target{} }

// resolve yields the targets in order. Whether a key exists is for its user to find out.
func (t *targets) resolve(ctx context.Context, jobs queue.Queue, args []string) iter.Seq2[target, error] {
	return func(yield func(target, error) bool) {
		for _, argument := range args {
			if !yield(resolveTarget(ctx, jobs, argument)) {
				return
			}
		}
		for _, key := range t.keys {
			if !yield(target{key: key}, nil) {
				return
			}
		}
	}
}

func resolveTarget(ctx context.Context, jobs queue.Queue, argument string) (target, error) {
	work, err := jobs.FindID(ctx, argument)
	if !errors.Is(err, queue.ErrNoJob) {
		return target{work: &work}, err
	}
	key, err := settings.ParseKey(argument)
	if err != nil {
		return target{}, unknownTarget(argument)
	}
	return target{key: key}, nil
}

// unfinished is the work that a target stands for.
func (a *app) unfinished(ctx context.Context, jobs queue.Queue, t target, withPending bool) ([]queue.Work, error) {
	if t.work != nil {
		return []queue.Work{*t.work}, nil
	}
	all, err := jobs.Unfinished(ctx, t.key, withPending)
	if err = a.unlessKnown(ctx, jobs, t.key, err); errors.Is(err, keys.ErrNoKey) {
		err = unknownTarget(t.key)
	}
	return all, err
}

// latest is the work whose log a target stands for.
func (a *app) latest(ctx context.Context, jobs queue.Queue, t target, failed bool) (queue.Work, error) {
	if t.work != nil {
		return *t.work, nil
	}
	work, err := jobs.Latest(ctx, t.key, failed)
	switch {
	case !errors.Is(err, keys.ErrNoKey):
		return work, err
	case a.isKnown(ctx, jobs, t.key):
		return work, fmt.Errorf("%w: key %q has not run", queue.ErrNoLog, t.key)
	}
	return work, unknownTarget(t.key)
}

func unknownTarget(argument string) error {
	return fmt.Errorf("%w, run or key: %q; guard jobs --all lists the ids of jobs, and guard status the keys", queue.ErrNoJob, settings.Shorten(argument))
}

// count checks how many targets a command was given. A most below zero is no bound.
func (t *targets) count(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		return takes(least, most)(command, slices.Concat(t.keys, args))
	}
}
